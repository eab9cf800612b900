"""Follow the stacks of what changed to the edits that they depend on, and choose one line among those."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from codegen_diff.compare.cause.edits import Edit, edits
from codegen_diff.compare.cause.flow import Flow
from codegen_diff.compare.cause.source import Statement
from codegen_diff.records.origins import Location
from codegen_diff.report.schema import SourceLine
from codegen_diff.sides.changes import Changes

SideName = Literal["base", "head"]
Stacks = Sequence[Sequence[Location]]
_MAX_LINES = 40
# What sets a case up counts for less than anything that its stacks depend on.
_SETUP = 100
_IMPORT = 50
_UNTRACED = 2


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Evidence ties a change in generated code to the project's source."""

    head: Stacks = ()
    base: Stacks = ()
    words: frozenset[str] = frozenset()
    """Operations and constants that the blamed edit is likely to add or remove, such as `float64`."""
    functions: frozenset[str] = frozenset()
    """Names of patterns' functions, which take part without being traced."""
    whole: bool = False
    """Each stack is the first line of a function that is compiled whole, as a user's Triton kernel is."""
    otherwise: "Evidence | None" = None
    """This is followed if the stacks lead to no edit."""


class _Suspect(NamedTuple):
    file: str
    edit: Edit
    distance: float


class Blame:
    """This finds the edits to blame for the changes in one case."""

    def __init__(self, changes: Changes, inputs_differ: bool, fixture: Location | None = None) -> None:
        self._fixture = fixture
        self._changes = changes
        self._inputs_differ = inputs_differ
        self._paths = {path for path in changes.paths if path.endswith(".py")}
        self._became = {old: new for new, old in changes.renamed.items()}
        self._flows: dict[SideName, Flow] = {"base": Flow(changes, "base"), "head": Flow(changes, "head")}
        self._edits: dict[str, dict[Statement, Edit]] = {}
        self._reached: dict[tuple[SideName, Statement], list[_Suspect]] = {}
        self._setups: dict[tuple[SideName, Statement], list[_Suspect]] = {}
        self._lines: dict[str, list[str]] = {}

    def cause(self, evidence: Evidence) -> Location | None:
        """Return the line to blame. Of edits that are implicated alike, it is the one that most stacks lead to."""
        return next(iter(self._best(evidence)), None)

    def lines(self, evidence: Evidence) -> list[SourceLine]:
        """Return head's traced lines and the most implicated edits, which alone are marked as changed."""
        blamed = set(self._best(evidence))
        traced = {frame for stack in evidence.head for frame in stack if self._text(frame)}
        shown = sorted([*blamed, *sorted(traced - blamed)][:_MAX_LINES])
        return [SourceLine(file=at.file, line=at.line, text=self._text(at), changed=at in blamed) for at in shown]

    def _text(self, at: Location) -> str:
        if at.file not in self._lines:
            self._lines[at.file] = self._flows["head"].text(at.file).split("\n")
        return "".join(self._lines[at.file][at.line - 1 : at.line]).strip()[:200]

    def _best(self, evidence: Evidence) -> list[Location]:
        """Return one line for each hunk that holds a suspect of the best rank, the most often implicated first."""
        ranked = []
        for file, edit, distance in self._nearest(evidence) if self._paths else ():
            matching = sorted(word.line for word in edit.words if word.text.strip("'") in evidence.words)
            at = Location(file, matching[0] if matching else edit.line)
            ranked.append(((not matching, not edit.certain, distance), at, (file, edit.hunk)))
        ranked.sort(key=lambda item: item[:2])
        best = [(hunk, at) for rank, at, hunk in ranked if rank == ranked[0][0]]
        lines = dict(reversed(best))
        return [lines[hunk] for hunk, _ in Counter(hunk for hunk, _ in best).most_common()]

    def _nearest(self, evidence: Evidence) -> list[_Suspect]:
        found = list(self._suspects(evidence))
        return found or (self._nearest(evidence.otherwise) if evidence.otherwise else self._run_by_fixture)

    @cached_property
    def _run_by_fixture(self) -> list[_Suspect]:
        """Return the edits to anything that the fixture may run, such as a setting that leaves no frame in a stack."""
        if not self._fixture:
            return []
        file, line = self._fixture.file, self._fixture.line
        later = (each for each in self._flows["head"].module(file).statements if each.lines.stop > line)
        name = next((each.name for each in later if each.kind == "function"), "")
        files: dict[SideName, str] = {"head": file, "base": self._changes.renamed.get(file, file)}
        return [
            suspect
            for side, flow in self._flows.items()
            for function in flow.module(files[side]).definitions.get(name, ())
            for statement in flow.may_run(function)
            for suspect in self._edited(side, statement, _SETUP)
        ]

    def _suspects(self, evidence: Evidence) -> Iterator[_Suspect]:
        sides: list[tuple[SideName, Stacks, float]] = [("head", evidence.head, 0), ("base", evidence.base, 0.5)]
        for side, stacks, penalty in sides:
            flow = self._flows[side]
            for stack in dict.fromkeys(map(tuple, stacks)):
                frames = list(filter(None, (flow.module(frame.file).at.get(frame.line) for frame in stack)))
                if evidence.whole and frames:
                    yield from (found for one in _kernel(flow, frames[0]) for found in self._depends(side, one))
                for depth, statement in enumerate(frames):
                    for found in self._depends(side, statement):
                        yield found._replace(distance=found.distance + penalty + bool(depth))
                if entry := _function_of(frames[-1]) if frames else None:
                    yield from self._setup(side, entry)
            for name in evidence.functions:
                modules = flow.changed_modules(name, "pattern_matcher")
                for statement in (one for module in modules for one in module.statements):
                    if name in statement.reads or getattr(statement.within("function"), "name", "") == name:
                        for found in self._depends(side, statement):
                            yield found._replace(distance=found.distance + penalty + _UNTRACED)

    def _depends(self, side: SideName, start: Statement) -> list[_Suspect]:
        if (side, start) not in self._reached:
            reached = self._flows[side].reach(start).items()
            self._reached[side, start] = [found for one, steps in reached for found in self._edited(side, one, steps)]
        return self._reached[side, start]

    def _setup(self, side: SideName, entry: Statement) -> list[_Suspect]:
        """Return edits to the fixture that hands `entry` over: to its settings, and to its inputs if those differ."""
        if (side, entry) not in self._setups:
            flow = self._flows[side]
            users = [user for user in flow.users(entry.within("class") or entry) if self._on_both_sides(side, user)]
            found = []
            for user in users:
                if self._inputs_differ:
                    function = user.within("function")
                    for start in [user, *(function.returns if function else ())]:
                        found += self._depends(side, start)
                if self._inputs_differ or len(users) == 1:
                    found += [one for setting in _settings(flow, user) for one in self._edited(side, setting, 0)]
            self._setups[side, entry] = [one._replace(distance=_SETUP) for one in found]
        return self._setups[side, entry]

    def _on_both_sides(self, side: SideName, statement: Statement) -> bool:
        """Say whether both sides define the statement's function. A fixture on one side only is another case's."""
        function = statement.within("function")
        names = self._became if side == "base" else self._changes.renamed
        other = self._flows["head" if side == "base" else "base"].module(names.get(statement.file, statement.file))
        return function is not None and not function.defines.isdisjoint(other.definitions)

    def _edited(self, side: SideName, statement: Statement, distance: int) -> list[_Suspect]:
        file = self._became.get(statement.file, statement.file) if side == "base" else statement.file
        if file not in self._paths or not self._flows["head"].text(file):
            return []
        if file not in self._edits:
            base = self._flows["base"].module(self._changes.renamed.get(file, file))
            self._edits[file] = edits(base, self._flows["head"].module(file), tuple(self._changes.hunks(file)))
        edit = self._edits[file].get(statement)
        # An import mostly changes along with the code that uses it.
        return [_Suspect(file, edit, distance + _IMPORT * bool(statement.imports))] if edit else []


def _function_of(statement: Statement) -> Statement | None:
    """Return the statement's function, or the statement if it is one: a recompile's stack names a `def` line."""
    return statement if statement.kind == "function" else statement.within("function")


def _kernel(flow: Flow, first: Statement) -> Iterator[Statement]:
    """Yield the body and the launches of the function that starts at `first`."""
    statements = flow.module(first.file).statements
    for function in statements:
        if function is first or first in function.decorators:
            yield from (statement for statement in statements if statement.within("function") is function)
            yield from flow.users(function)


def _settings(flow: Flow, user: Statement) -> Iterator[Statement]:
    """Yield the decorators and blocks around a statement, and what its function does to the compiler's config."""
    function = user.within("function")
    around = user.parent
    while around:
        yield from (around, *around.decorators)
        around = around.parent
    for statement in flow.module(user.file).statements:
        configures = any("_inductor.config" in path or "_dynamo.config" in path for path in statement.reads)
        if configures and statement.within("function") in (function, None):
            yield statement
