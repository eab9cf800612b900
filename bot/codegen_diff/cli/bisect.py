"""`bisect`: the first commit at which a case changed, broke or failed an assertion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from codegen_diff import gate, run
from codegen_diff.cache.session import Session
from codegen_diff.cli import flags
from codegen_diff.cli.output import console
from codegen_diff.cli.progress import progress
from codegen_diff.errors import MachineError, UsageError
from codegen_diff.render import terminal
from codegen_diff.render.text import plain
from codegen_diff.report.schema import CaseResult, Condition, Report
from codegen_diff.settings.options import Options, Progress, Selection
from codegen_diff.sides import prepare
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import Revision
from codegen_diff.words import count

# With no condition named, the most severe that the range meets is the one to look for.
_BY_SEVERITY: tuple[Condition, ...] = ("broken", "checks", "changed")
# A commit that only edits an assertion is not the one that changed the code.
_MEETS = gate.MEETS | {"changed": gate.has_another_result}


@dataclass(frozen=True)
class Bisection:
    condition: Condition
    suspects: list[str]
    """The first bad commit, then any earlier ones that cannot run and so may be the real culprit."""
    skipped: list[str]
    steps: int
    report: Report
    """The comparison of the last good commit with the first bad one."""


EXAMPLES = ("bisect v1.0 -k rms_norm", "bisect v1.0 main --fail-on worse --current-fixtures")


def command(
    options: flags.ReadOptions,
    good: Annotated[str, typer.Argument(help="A commit at which all was well.")],
    bad: Annotated[str, typer.Argument(help="A later one at which it is not.")] = "HEAD",
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="What makes a commit bad: broken, checks, worse or changed.",
            show_default="the first of broken, checks and changed that BAD meets",
        ),
    ] = None,
) -> int:
    """Find the first commit at which a case changed, broke or exceeded a limit. Exit status 1: there is none."""
    asked = options()
    repository = Repository.find(asked.repo)
    with progress() as bar:
        found = bisect(repository, good, bad, asked, bar)
    _show(found, repository, asked.overrides.get("fail_on"))
    return int(found is None)


def _show(found: Bisection | None, repository: Repository, conditions: Sequence[str] | None) -> None:
    if found is None:
        sought = f"meets `{','.join(conditions)}`" if conditions else "changed, broke or failed an assertion"
        print(f"No selected case {sought} between those commits.")
        return

    def title(commit: str) -> str:
        return plain(repository.git("log", "-1", "--no-show-signature", "--format=%H %s", commit, "--").strip())

    terminal.show(found.report, console())
    stepped = f", and stepped over {len(found.skipped)} that cannot run" if found.skipped else ""
    print(f"\nTried {count(found.steps, 'commit')} for `{found.condition}`{stepped}.")
    first, *others = found.suspects
    print(f"The first bad commit is {title(first)}")
    if others:
        print("These come just before it and cannot run, so the cause may lie in one of them:")
        print("\n".join(f"  {title(commit)}" for commit in others))


def bisect(repository: Repository, good: str, bad: str, options: Options, bar: Progress) -> Bisection | None:
    """Find the first bad commit, or return None if `bad` meets no condition."""
    if options.overrides.get("fail_on") == ():
        raise UsageError("With --fail-on never, no commit is bad.", "Name a condition, or leave the flag out.")
    if options.overrides.get("fail_on") == ("unreached",):
        raise UsageError("bisect follows cases, and no case meets `unreached`.", "Name another condition.")
    good, bad = repository.commit(good), repository.commit(bad)
    if good == bad or repository.git("merge-base", good, bad, allowed=(0, 1)).strip() != good:
        raise UsageError(f"{good[:12]} is not an ancestor of {bad[:12]}.", "Name the older, good commit first.")
    with prepare.two_sides(repository, Revision.at(good), Revision.at(bad), options, bar) as ends:
        session = prepare.open_session(ends.head, options)
    with session:
        whole = run.compare(repository, Revision.at(good), Revision.at(bad), options, None, bar, session)
        conditions = options.overrides.get("fail_on") or _BY_SEVERITY
        condition = next((name for name in conditions if any(map(_MEETS[name], whole.cases))), None)
        if condition is None:
            return None
        cases = [case for case in whole.cases if _MEETS[condition](case)]
        # Building is needed only to find a fault that only a build shows.
        built = condition == "broken" and any(case.head and case.head.verified for case in cases)
        overrides = {**options.overrides, "verify": "all" if built else "none"}
        narrowed = replace(options, selection=Selection(ids=frozenset(case.id for case in cases)), overrides=overrides)
        return _Search(repository, session, narrowed, good, bad, condition, cases).run(bar)


@dataclass(frozen=True)
class _Search:
    repository: Repository
    session: Session
    options: Options
    good: str
    bad: str
    condition: Condition
    cases: list[CaseResult]
    """The cases that meet the condition at the bad end."""

    def run(self, bar: Progress) -> Bisection:
        goods, bad, steps = [self.good], self.bad, 0
        skipped: list[str] = []
        while True:
            # git lists the best split first, and writes no bisection state.
            listed = self.repository.git("rev-list", "--bisect-all", bad, "--not", *goods).splitlines()
            left = [line.split()[0] for line in listed if not line.startswith(bad)]
            commit = next((commit for commit in left if commit not in skipped), None)
            if commit is None:
                parents = self.repository.git("rev-list", "--parents", "-1", bad).split()[1:]
                last_good = goods[-1] if left or not parents else parents[0]
                return Bisection(self.condition, [bad, *left], skipped, steps, self.compare(last_good, bad))
            bar.stage(f"Bisecting: {len(left)} commits left")
            steps += 1
            verdict = self.is_bad(commit)
            if verdict is None:
                skipped.append(commit)
            elif verdict:
                bad = commit
            else:
                goods.append(commit)

    def compare(self, base: str, head: str) -> Report:
        sides = Revision.at(base), Revision.at(head)
        return run.compare(self.repository, *sides, self.options, None, Progress(), self.session)

    def is_bad(self, commit: str) -> bool | None:
        """Tell whether `commit` is bad, or return None if it must be skipped."""
        try:
            if self.condition == "checks":
                return self._fails_the_checks(self.compare(commit, self.bad))
            now = {case.id: case for case in self.compare(self.good, commit).cases}
        except MachineError:
            raise
        except UsageError:  # As when its settings or its setup are broken.
            return None
        verdicts = [self._judge(now.get(case.id), case) for case in self.cases]
        return True if any(verdicts) else None if None in verdicts else False

    def _fails_the_checks(self, report: Report) -> bool | None:
        """Judge a commit by the bad end's assertions, since a limit may be newer than the commit that exceeded it."""
        failing = {(case.id, check.line) for case in self.cases for check in case.checks if gate.blocks(check)}
        outcomes = [
            check.base
            for case in report.cases
            for check in case.checks
            if (case.id, check.line) in failing and check.head == "fail"
        ]
        return True if "fail" in outcomes else None if None in outcomes or not outcomes else False

    def _judge(self, now: CaseResult | None, at_end: CaseResult) -> bool | None:
        if now is None:
            return False if at_end.base is None else None
        if now.status == "broken":
            # Another fault than the one we are looking for says nothing about it.
            return (self.condition == "broken" and _fault(now) == _fault(at_end)) or None
        if now.status == at_end.status or now.status in ("changed", "unchanged"):
            return _MEETS[self.condition](now)
        return None


def _fault(case: CaseResult) -> str:
    """Return the kind of error, such as `ImportError`."""
    return ((case.head and case.head.error) or "").partition("\n")[0].partition(":")[0].partition(". ")[0]
