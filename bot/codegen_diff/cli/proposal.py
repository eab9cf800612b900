"""The settings that `init` chooses for a project, and its reasons."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from codegen_diff.errors import UsageError
from codegen_diff.records.captures import Failed
from codegen_diff.settings.options import Options, Progress
from codegen_diff.settings.registry import Settings
from codegen_diff.sides import layout, prepare
from codegen_diff.sides.git import Repository
from codegen_diff.sides.provenance import Provenance
from codegen_diff.suite.search import FoundTests, search
from codegen_diff.words import clip, count, names

_MOST_CAUSES = 5
_MANY_TESTS = 200


@dataclass
class Proposal:
    settings: dict[str, str | list[str]] = field(default_factory=dict)
    """Each is under its name in a file. What the project's settings already say is left out."""
    reasons: list[str] = field(default_factory=list)
    first_run: list[str] = field(default_factory=list)
    """If the tests are many, the flags of a comparison that takes few of them."""

    def lines(self) -> list[str]:
        """Return the settings as TOML, which reads JSON's strings and lists."""
        return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in self.settings.items()]


def propose(repository: Repository, current: Settings, options: Options, progress: Progress) -> Proposal:
    proposal, packages = Proposal(), layout.packages(repository)
    roots = tuple(dict.fromkeys([*current.pythonpath, *(str(package.parent) for package in packages)]))
    if packages:
        proposal.reasons.append(f"Each side imports its own {names([f'{package}/' for package in packages])}.")
    if roots != current.pythonpath:
        proposal.settings["pythonpath"] = [root for root in roots if (repository.root / root).is_dir()]
    opened: set[str] = set()
    try:
        tests, opened = _run_tests(repository, roots, options, progress)
    except UsageError as error:
        proposal.reasons.append(f"No test was run. {error.cause} {error.fix} Then run `init` again.")
    else:
        proposal.reasons += _said_of(tests)
        if tests.compiling and current.pytest is None:
            proposal.settings["pytest"] = shlex.join(tests.arguments())
        if sum(tests.compiling.values()) > _MANY_TESTS:
            proposal.first_run = ["--pytest", shlex.quote(min(tests.compiling, key=tests.compiling.__getitem__))]
    if not (current.setup or current.build_outputs) and (outputs := layout.build_outputs(repository, packages, opened)):
        proposal.settings["build-outputs"] = outputs
        proposal.reasons.append(f"Git ignores {names(outputs)}, so both sides get the working tree's copy.")
    return proposal


def _run_tests(
    repository: Repository, roots: tuple[str, ...], options: Options, progress: Progress
) -> tuple[FoundTests, set[str]]:
    """Return the tests, and the project's files that they opened."""
    if not repository.git("ls-files", "--cached", "--others", "--exclude-standard", ":(icase)*test*.py"):
        return FoundTests({}, [], {}), set()
    with prepare.one_side(options, progress) as side, prepare.open_session(side, options) as session:
        side = replace(side, pythonpath=tuple(dict.fromkeys([*side.pythonpath, *roots])))
        return search(session, side, progress), Provenance(side, session.opened_files(side)).own


def _said_of(tests: FoundTests) -> Iterator[str]:
    if isinstance(unstarted := tests.unopened.get(""), Failed):
        yield f"No test was run. {_first_line(unstarted)} Mend that or give --python, and run `init` again."
        return
    files = count(len(tests.compiling) + len(tests.others) + len(tests.unopened), "test file")
    if tests.compiling:
        held = count(sum(tests.compiling.values()), "test")
        yield f"In {len(tests.compiling):,} of {files}, a test compiled or launched something. Those files hold {held}."
    elif tests.others or tests.unopened:
        yield f"No test that was tried, of {files}, compiled or launched anything."
    by_cause = defaultdict(list)
    for file, outcome in sorted(tests.unopened.items()):
        cause = (
            f"not importable: {_first_line(outcome)}" if isinstance(outcome, Failed) else f"skipped: {outcome.reason}"
        )
        by_cause[clip(cause, 200)].append(file)
    for cause, affected in sorted(by_cause.items(), key=lambda pair: -len(pair[1]))[:_MOST_CAUSES]:
        yield f"Left out {names(affected)}, {cause}"


def _first_line(failure: Failed) -> str:
    return failure.error.partition("\n")[0]
