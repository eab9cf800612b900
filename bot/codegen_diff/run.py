"""`compare`: from two revisions to a report."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from threading import Lock

from codegen_diff import __version__, backends, devices, gate
from codegen_diff.cache.session import Session
from codegen_diff.cache.threads import in_parallel
from codegen_diff.compare import timing
from codegen_diff.compare.observe import Compared, Observer
from codegen_diff.devices import cpu
from codegen_diff.errors import with_one_retry
from codegen_diff.pool.side import Side
from codegen_diff.report import schema
from codegen_diff.report.files import Output
from codegen_diff.report.schema import CaseResult, Part, Report
from codegen_diff.settings import conditions
from codegen_diff.settings.options import Options, Progress
from codegen_diff.settings.weakening import edited_settings
from codegen_diff.sides import caveats, dependencies, own_code
from codegen_diff.sides.changes import uncommitted_digest
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import WORKING_TREE, Revision, Sides, open_session, two_sides
from codegen_diff.suite import cases
from codegen_diff.suite.order import longest_first
from codegen_diff.suite.plan import Plan, plan
from codegen_diff.suite.selection import rank

_SAMPLE_SIZE = 2


def revisions(repository: Repository, base: str | None, head: str | None) -> tuple[Revision, Revision]:
    first = Revision(*repository.merge_base()) if base is None else Revision(base, repository.commit(base))
    return first, Revision(WORKING_TREE, None) if head is None else Revision(head, repository.commit(head))


def compare(
    repository: Repository,
    base: Revision,
    head: Revision,
    options: Options,
    output: Output | None,
    progress: Progress,
    shared: Session | None = None,
) -> Report:
    """`shared`: a session that outlives this comparison, so that its compiler stays warm."""
    with (
        two_sides(repository, base, head, options, progress) as sides,
        _borrowed(shared, sides) if shared else open_session(sides.head, options) as session,
    ):
        progress.stage("Finding cases")
        head_suite, base_suite = _suites(session, sides, options)
        planned = plan(base_suite, head_suite, options.selection)

        asked = options.verify or sides.head.settings.verify
        verify, warnings = asked, []
        if verify != "none" and not cpu.host_runs(session.target.cpu_isa):
            verify, warnings = "none", [f"Nothing was verified: this CPU lacks {session.target.cpu_isa.upper()}."]
        observer = Observer(session, sides, output, verify, _sample(sides, planned))

        queue, lock = longest_first(planned.share, sides.changes, session.durations, observer.sample), Lock()

        def observe(_: object) -> Compared | None:
            with lock:
                pair = next(queue)
            outcome = observer.observe(pair)
            progress.advance()
            return outcome

        progress.stage("Comparing", len(planned.share))
        observed = in_parallel(observe, planned.share, session)
        outcomes = [outcome for outcome in observed if outcome]
        cases = sorted((outcome.result for outcome in outcomes), key=lambda case: case.id)
        cases = _timed(session, planned, cases, options.time, progress)
        if not options.selection.may_be_empty:
            gate.require_a_result(cases)
        edits = None if head.commit else uncommitted_digest(repository, output.folder if output else None)
        dirty = edits is not None
        commit = head.commit or repository.commit("HEAD")
        gaps = own_code.gaps(sides, session, cases)
        untested = [gap.text for gap in gaps if gap.untested]
        edited = [] if sides.unusable_settings else list(edited_settings(sides.base.settings, sides.head.settings))
        warnings += [*(gap.text for gap in gaps if not gap.untested), *caveats.warnings(sides)]
        report = Report(
            verdict="unchanged",
            version=__version__,
            base=_describe(sides.base, base.ref, base.commit, False, session, cases, asked),
            head=_describe(sides.head, head.ref, commit, dirty, session, cases, asked),
            cases=cases,
            preamble="\n".join(sorted({line for outcome in outcomes for line in outcome.preamble}, key=_by_text)),
            warnings=[*untested, *(edit.text for edit in edited), *warnings],
            untested=untested,
            weakened=[edit.text for edit in edited if edit.weakens],
            uncompiled_tests=len(observed) - len(outcomes),
            reproduce=_command(base.commit, None if dirty else commit, options),
            part=Part(
                shard=options.selection.shard[0],
                shards=options.selection.shard[1],
                cases=[pair.case.id for pair in planned.whole],
                edits=edits,
            ),
        )
        if options.dependencies and (traced := dependencies.traced(sides, session, report)):
            options.dependencies.write_text(traced.encode())
        from_base = conditions("fail-on", sides.base.settings.fail_on)
        return gate.judge(report, from_base if options.fail_on is None else options.fail_on)


@contextmanager
def _borrowed(session: Session, sides: Sides) -> Iterator[Session]:
    try:
        yield session
    finally:
        session.forget(sides.base)
        session.forget(sides.head)


def _timed(
    session: Session, planned: Plan, cases: list[CaseResult], whole: bool, progress: Progress
) -> list[CaseResult]:
    """One at a time and after all else, since anything that runs beside a measurement disturbs it."""
    due = {case.id: case for case in cases if case.status == "changed" and (whole or case.tunings)}
    progress.stage("Timing", len(due))
    for pair in planned.share:
        if pair.case.id in due:
            due[pair.case.id] = with_one_retry(partial(timing.timed, session, pair, due[pair.case.id], whole))
            progress.advance()
    return [due.get(case.id, case) for case in cases]


def _suites(session: Session, sides: Sides, options: Options) -> list[cases.Suite]:
    """Head's, then base's. Two compilers load side by side; under one, base finds head's results in the cache."""

    def read(side: Side) -> cases.Suite:
        return cases.read(session, side, cases.files(side, sides.head.settings, options), strict=side is sides.head)

    both = [sides.head, sides.base]
    return in_parallel(read, both, session) if _compilers_differ(sides) else list(map(read, both))


def _compilers_differ(sides: Sides) -> bool:
    base, head = sides.base, sides.head
    overlaid = [path for side in (base, head) if side.overlay for path in side.overlay.own.values()]
    touched = any(PurePosixPath(path).is_relative_to(folder) for path in sides.changes.paths for folder in overlaid)
    same_overlay = base.settings.overlay == head.settings.overlay and not touched
    return not same_overlay or base.interpreter.fingerprint != head.interpreter.fingerprint


def _sample(sides: Sides, planned: Plan) -> frozenset[str]:
    """When the compiler differs, a few cases of each backend and device: the same few in every shard."""
    if not _compilers_differ(sides):
        return frozenset()
    groups = defaultdict(list)
    for pair in planned.whole:
        if pair.head and not (pair.head.known or pair.head.is_test):
            groups[pair.case.backend, pair.case.device].append(pair.case.id)
    return frozenset(case_id for ids in groups.values() for case_id in sorted(ids, key=rank)[:_SAMPLE_SIZE])


def _describe(
    side: Side, ref: str, commit: str | None, dirty: bool, session: Session, cases: list[CaseResult], verify: str
) -> schema.SideInfo:
    target = session.target
    settings = {"cpu-isa": target.cpu_isa, "threads": str(target.threads), "verify": verify}
    if target.gpu != "none" and any(backends.needs_card(case.backend, case.device) for case in cases):
        settings["gpu"] = devices.vendor().gpu_name() if target.gpu == "real" else f"virtual {target.gpu.upper()}"
    if side.settings.overlay:
        settings["overlay"] = ", ".join(side.settings.overlay)
    if side.settings.setup:
        settings["setup"] = side.settings.setup
    return schema.SideInfo(
        ref=ref, commit=commit, dirty=dirty, versions=dict(side.interpreter.versions), settings=settings
    )


def _by_text(line: str) -> tuple[bool, str]:
    return line.startswith("+"), line


def _command(base: str | None, head: str | None, options: Options) -> list[str]:
    selection = options.selection
    words = ["codegen-diff", "compare", *filter(None, (base, head))]
    flags = [
        ("-k", selection.keyword),
        *(("--backend", backend) for backend in selection.backends),
        *(("--device", device) for device in selection.devices),
        ("--pytest", options.pytest),
        ("--gpu", options.gpu),
        ("--verify", options.verify),
        ("--fail-on", None if options.fail_on is None else ",".join(options.fail_on) or "never"),
    ]
    if options.base_python != options.head_python:  # Then they are what is compared.
        flags += [("--base-python", options.base_python), ("--head-python", options.head_python)]
    words += [word for flag, value in flags if value for word in (flag, value)]
    return words + ["--builtin"] * options.builtin + ["--time"] * options.time
