"""One comparison from start to finish."""

from collections import Counter, defaultdict
from threading import Lock

from msgspec.structs import replace

from codegen_diff import __version__, gate
from codegen_diff.cache.session import Session
from codegen_diff.compare import compile_time, describe, timing
from codegen_diff.compare.observe import Compared, LeftOut, Observer
from codegen_diff.compare.reach.watch import ChangeWatch
from codegen_diff.devices import cpu
from codegen_diff.pool.side import Side
from codegen_diff.report import derived
from codegen_diff.report.files import Output
from codegen_diff.report.schema import Part, Report
from codegen_diff.settings.options import Options, Progress, rank
from codegen_diff.settings.registry import conditions
from codegen_diff.settings.weakening import edited_settings
from codegen_diff.sides import dependencies, own_code
from codegen_diff.sides.changes import uncommitted_digest
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import WORKING_TREE, Revision, Sides, open_session, two_sides
from codegen_diff.suite.cases import Suite, read_suite, sources
from codegen_diff.suite.order import longest_first
from codegen_diff.suite.plan import Plan, plan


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
    """Compare two revisions. `shared` is a session that outlives this comparison, so that its compiler stays warm."""
    with (
        two_sides(repository, base, head, options, progress) as sides,
        shared.using(sides.base, sides.head) if shared else open_session(sides.head, options) as session,
    ):
        # 1. Import each side's fixtures and tests, and pair their cases.
        progress.stage("Finding cases")
        fixtures = sources(sides.head, sides.head.settings, options)
        watch = ChangeWatch(sides, session, (file.path for file in fixtures))
        planned = _plan(session, sides, options)

        # 2. Capture each case on both sides, diff it, run its assertions, and build it if it changed.
        verify, target = options.over(sides.head.settings).verify, session.target
        can_verify = verify == "none" or cpu.host_runs(target.cpu_isa)
        observer = Observer(session, sides, output, verify if can_verify else "none", _sample(sides, planned))
        outcomes = _compare_cases(observer, planned, progress)
        compared = [each for each in outcomes if isinstance(each, Compared)]
        failures = Counter(each.failure for each in outcomes if isinstance(each, LeftOut) and each.failure)
        cases = sorted((watch.with_reach(each.result) for each in compared), key=lambda case: case.id)

        # 3. Time what changed. This comes last, since anything that runs beside a measurement disturbs it.
        cases = timing.timed_cases(session, planned, cases, options.time, progress)
        if options.time:
            cases = compile_time.timed_cases(session, planned, cases, sides.compilers_differ, progress)
        if not options.selection.may_be_empty:
            gate.require_a_result(cases, failures)

        # 4. Find what limits the comparison as a whole.
        gaps = own_code.gaps(sides, session, cases)
        untested = [*(gap.text for gap in gaps if gap.untested), *planned.untested]
        edited = [] if sides.unusable_settings else list(edited_settings(sides.base.settings, sides.head.settings))
        warnings = [*untested, *(edit.text for edit in edited)]
        warnings += [] if can_verify else [f"Nothing was verified: this CPU lacks {target.cpu_isa.upper()}."]
        warnings += [*(gap.text for gap in gaps if not gap.untested), *sides.warnings(), *planned.warnings]

        # 5. Write the report, and let base's gate judge it.
        edits = None if head.commit else uncommitted_digest(repository, output.folder if output else None)
        commit, dirty = head.commit or repository.commit("HEAD"), edits is not None
        preamble = {line for each in compared for line in each.preamble}
        shard, shards = options.selection.shard
        report = Report(
            verdict="unchanged",
            version=__version__,
            base=describe.side(sides.base, base.ref, base.commit, session, cases, verify),
            head=replace(describe.side(sides.head, head.ref, commit, session, cases, verify), dirty=dirty),
            cases=cases,
            preamble="\n".join(sorted(preamble, key=lambda line: (line.startswith("+"), line))),
            warnings=warnings,
            untested=untested,
            weakened=[edit.text for edit in edited if edit.weakens],
            changed_lines=watch.blocks(cases),
            failed_imports=watch.failed_imports(cases),
            uncompiled_tests=len(planned.share) - len(compared),
            uncompiled_failures=dict(sorted(failures.items())),
            reproduce=describe.command(base.commit, None if dirty else commit, options),
            part=Part(shard=shard, shards=shards, cases=[pair.case.id for pair in planned.whole], edits=edits),
        )
        report = derived.completed(report)
        if options.dependencies and (traced := dependencies.traced(sides, session, report)):
            options.dependencies.write_text(traced.encode())
        return gate.judge(report, conditions("fail-on", options.over(sides.base.settings).fail_on))


def _plan(session: Session, sides: Sides, options: Options) -> Plan:
    """Read and pair both suites. Two compilers load in parallel; with one, base finds head's results in the cache."""

    def read(side: Side) -> Suite:
        return read_suite(session, side, sources(side, sides.head.settings, options), strict=side is sides.head)

    both = [sides.head, sides.base]
    head, base = session.in_parallel(read, both) if sides.compilers_differ else map(read, both)
    return plan(base, head, options.selection)


def _sample(sides: Sides, planned: Plan, size: int = 2) -> frozenset[str]:
    """When the compiler differs, choose a few cases of each backend and device to build: the same in every shard."""
    groups = defaultdict(list)
    for pair in planned.whole if sides.compilers_differ else ():
        if pair.head and not (pair.head.known or pair.head.is_test):
            groups[pair.case.backend, pair.case.device].append(pair.case.id)
    return frozenset(case_id for ids in groups.values() for case_id in sorted(ids, key=rank)[:size])


def _compare_cases(observer: Observer, planned: Plan, progress: Progress) -> list[Compared | LeftOut]:
    """Compare this run's cases, the longest first."""
    session = observer.session
    queue = longest_first(
        planned.share, observer.sides.changes, session.durations, observer.sample, session.files_at_once
    )
    lock = Lock()

    def take_one(_: object) -> Compared | LeftOut:
        with lock:
            pair = next(queue)
        compared = observer.observe(pair)
        progress.advance()
        return compared

    progress.stage("Comparing", len(planned.share))
    return session.in_parallel(take_one, planned.share)
