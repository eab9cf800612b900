"""The types of `report.json`. Every renderer and the publisher work from these alone."""

from typing import Literal

from msgspec import Struct

from codegen_diff.records.stages import CompilerStage

SCHEMA = 1
ESTIMATED_METRICS = ("estimated_ns", "peak_bytes", "saved_bytes", "moved_bytes", "flops")
"""These come from the cost model. Every other metric is counted."""

Verdict = Literal["failed", "changed", "incomplete", "unchanged"]
Status = Literal["unchanged", "changed", "added", "removed", "broken", "fixed", "still-broken", "flaky", "skipped"]
Effect = Literal["worse", "better", "neutral"]
CheckOutcome = Literal["pass", "fail"]
Condition = Literal["broken", "checks", "worse", "changed", "skipped", "incomplete", "unreached"]
Ran = Literal["captured", "mismatch", "failed", "skipped", "unavailable"]


class Finding(Struct, frozen=True, kw_only=True):
    """One thing that happened to a case, in words."""

    kind: str
    effect: Effect
    text: str
    """A plain-text sentence with this case's figures. Code in it stands between backticks."""
    file: str | None = None
    line: int | None = None
    """With `file`, the changed line of head that caused it, where there is evidence."""
    topic: str = ""
    """The sentence without figures. Findings of one kind, effect, topic and cause share a row in the comment."""
    reason: str = ""
    """For `cost` and `peak-memory`, why the total moved or was not judged. It may be another finding's text."""


class Check(Struct, frozen=True, kw_only=True):
    """One directive or limit, and how each side fared."""

    file: str
    line: int
    text: str
    base: CheckOutcome | None
    head: CheckOutcome | None
    declared: Literal["both", "head", "base"] = "both"
    """Which sides' fixtures hold it. `base`: it stops applying to this case."""
    detail: str | None = None
    """Why it fails on head, or would if it applied: one line, then the region searched and the nearest miss."""


class SourceLine(Struct, frozen=True, kw_only=True):
    """A line of the project that a section was generated from."""

    file: str
    line: int
    text: str
    changed: bool


class SectionPair(Struct, frozen=True, kw_only=True):
    """A section of base's listing and what it became on head. A side that lacks it is null."""

    kind: str
    """`kernel`, `wrapper` or `text`."""
    language: str
    """A Pygments lexer's name."""
    base: str | None
    head: str | None
    """With `base`, the section's title in that side's listing."""
    diff_start: int = 0
    diff_end: int = 0
    """Its hunks are `case.diff.split("\\n")[diff_start:diff_end]`: none if it is unchanged."""
    edit: str | None = None
    """The same for every pair in the report that had the same edit, whatever its names."""
    place: str | None = None
    """A digest of where in base's section the edit was made, which stays when other lines come and go."""
    related: list[str] = []
    """Titles of other base kernels whose operators moved into this head kernel: a split or a merge."""
    lines: list[SourceLine] = []
    dependency: bool = False
    """It is in neither listing: it is a helper, a grid or flags that the listed code is built with."""
    same_machine_code: bool = False
    """It is a changed GPU kernel, and each config that was built gave the same machine code on both sides."""


class SideResult(Struct, frozen=True, kw_only=True):
    """What one side made of a case."""

    metrics: dict[str, int] = {}
    sources: list[str] = []
    """The compiler's output, verbatim, relative to the report's folder."""
    error: str | None = None
    """The cause on the first line, then any traceback or log."""
    approximate: str | None = None
    skipped: str | None = None
    verified: Literal["matched", "ran", "built", "mismatch", "failed"] | None = None
    verified_on: Literal["device", "interpreter"] | None = None
    """Where its results were checked. Null if none was."""
    listing: dict[int, str] = {}
    """The listing on which a directive fails, whole or in runs of lines, each under its first line's number."""


class Tuning(Struct, frozen=True, kw_only=True):
    """An autotune decision whose candidates differ between the sides."""

    operator: str
    shapes: str
    removed: list[str] = []
    added: list[str] = []
    changed: list[str] = []
    """Candidates that both sides have, with different code."""
    unfit: dict[str, str] = {}
    """The configs that the card newly cannot run, each with the reason. Those that base has are also `removed`."""
    base_winner: str | None = None
    head_winner: str | None = None
    """Both winners are null where nothing was timed."""
    base_timings: dict[str, float] = {}
    head_timings: dict[str, float] = {}
    """Median milliseconds by candidate."""
    ratio: float | None = None
    """The time of head's winner over that of base's."""
    interval: tuple[float, float] | None = None


class StepCost(Struct, frozen=True, kw_only=True):
    """What all runs of one step cost on one side."""

    name: str
    """A kernel's name, or an operator with its operands."""
    count: int
    moved_bytes: int
    flops: int
    estimated_ns: int | None
    """Null on a CPU, and on a card whose speeds are not known."""
    priced: bool = True
    """False if the model does not know the step. It then counts as one launch that moves its operands once."""
    measured_ns: int | None = None
    """The time of its kernels on a real card, under `--time`."""


class StepPair(Struct, frozen=True, kw_only=True):
    """A step of base's timeline and what it became on head. A side that lacks it is null."""

    base: StepCost | None
    head: StepCost | None
    backward: bool = False
    file: str | None = None
    line: int | None = None
    """With `file`, the project's line that it comes from: on head, unless head lacks the step."""


class HeldMemory(Struct, frozen=True, kw_only=True):
    """The memory that the runs of one step allocated, and that is still held at the peak."""

    name: str
    bytes: int
    file: str | None = None
    line: int | None = None


class SideCost(Struct, frozen=True, kw_only=True):
    """Where one side's memory goes, and what its estimate leaves out. The totals are among its metrics."""

    memory: list[int] = []
    """The bytes held at each step in turn. Of a long timeline, each figure is the highest over several steps."""
    backward_from: int | None = None
    """The position in `memory` at which the first backward pass starts."""
    at_peak: list[HeldMemory] = []
    """The largest come first."""
    unpriced: list[str] = []
    """The steps that the model does not know. If there are any, the estimate is partial."""
    measured_ns: int | None = None
    measured_peak_bytes: int | None = None
    """With `measured_ns`, what a real card showed under `--time`."""


class Cost(Struct, frozen=True, kw_only=True):
    """What a changed case costs on both sides. All but the `measured` fields are estimates."""

    card: str | None
    """The name of the card whose speeds were used. It is null where steps are weighed by traffic and arithmetic."""
    measured_speeds: bool = False
    """False if the card's speeds were scaled from another card's by its data sheet."""
    ratio: float | None
    """Head's estimated time over base's, or else its traffic and arithmetic over base's. Null if base runs nothing."""
    with_constants: bool = False
    """The programs' constants differ by more than their peaks do, so they are judged together with the peaks."""
    base: SideCost
    head: SideCost
    steps: list[StepPair] = []
    """The steps with the largest differences come first, and then the most costly of the rest."""
    more_steps: int = 0
    """How many further steps are left out."""


class LineOpcodes(Struct, frozen=True, kw_only=True):
    """A line of a kernel's source, with how often each opcode stands for it on each side."""

    file: str
    line: int
    """Its place on head or, if head lacks the line, on base."""
    text: str
    base: dict[str, int] | None
    head: dict[str, int] | None
    """A side that compiles nothing from the line is null."""


class KernelCode(Struct, frozen=True, kw_only=True):
    """What became of a hand-written kernel's assembly."""

    name: str
    base: dict[str, int]
    head: dict[str, int]
    """With `base`, how many instructions of each class the listed config has."""
    lines: list[LineOpcodes]
    """The lines whose opcodes differ."""


class SideFacts(Struct, frozen=True, kw_only=True):
    """Whether one side of a case ran, and whether it is stable."""

    ran: Ran
    """`mismatch`: it was captured, and disagrees with eager. `unavailable`: its backend or device is missing."""
    stable: bool = True
    """False if two captures of this side disagreed."""
    parsed: bool = True
    """False if some of its code could be read only as text."""
    compiled: bool = True
    """False if it ran, and generated no code."""

    @property
    def attempted(self) -> bool:
        return self.ran not in ("skipped", "unavailable")


class Facts(Struct, frozen=True, kw_only=True):
    """What the gate reads of a case. A side that lacks the case is null."""

    base: SideFacts | None
    head: SideFacts | None
    differs: bool | None
    """Null unless both sides have stable code to compare."""


class Cause(Struct, frozen=True, kw_only=True):
    """A changed line of head's compiler."""

    file: str
    line: int


class CaseResult(Struct, frozen=True, kw_only=True):
    id: str
    fixture: str
    backend: str
    device: str
    card: str | None = None
    """The name of the virtual card that it was compiled for, such as `h100`."""
    status: Status
    base: SideResult | None
    head: SideResult | None
    facts: Facts | None = None
    """Null only in a report of an earlier release."""
    file: str | None = None
    line: int | None = None
    """With `file`, where the fixture or test is defined."""
    findings: list[Finding] = []
    checks: list[Check] = []
    diff: str = ""
    """Unified hunks after alignment, with no file header. Each `@@` line ends with its section's title."""
    stage: CompilerStage | None = None
    """The first stage of the compiler that differs. Null if the case is unchanged, or differs only outside them."""
    stage_diff: str = ""
    """The first hunks of that stage's graphs or IR. For `codegen` and `build` it is empty, since `diff` shows those."""
    sections: list[SectionPair] = []
    """Empty for an unchanged case."""
    tunings: list[Tuning] = []
    cost: Cost | None = None
    """Null unless the case changed, and both sides have a timeline."""
    machine_code: list[KernelCode] = []
    notes: list[str] = []
    """What a reader should know to trust this result, such as that code was diffed as plain text."""
    weakened: list[str] = []
    """How head's fixture checks less than base's, other than by the assertions that it drops."""
    test_code: str | None = None
    """For an existing test, a digest of both sides' listings, or empty if it has none. Null for a fixture."""
    reached: dict[str, list[int]] = {}
    """Under a changed overlay, the changed statements that the case ran, by file and first line."""
    unfollowed: list[str] = []
    """With `reached`, the changed files on which the case may depend in a way that those lines do not show."""
    cause: Cause | None = None
    """The line that `reached` singles out for this case's change. Findings with no other cause are given it."""


class SideInfo(Struct, frozen=True, kw_only=True):
    """What was compared."""

    ref: str
    """As the user named it, or `working tree`."""
    commit: str | None
    """For the working tree, the commit beneath it."""
    dirty: bool = False
    versions: dict[str, str] = {}
    """Of `python`, `torch`, `triton` and the other generators that are installed."""
    settings: dict[str, str] = {}
    """Those in effect, such as `cpu-isa`, `gpu` (`virtual H100`), `overlay`, and `options` from `--head-option`."""


class Unreached(Struct, frozen=True, kw_only=True):
    """A run of changed lines that no case executed or traced."""

    file: str
    line: int
    """The first of them, on head."""
    name: str
    """The `__qualname__` of the function or class that holds them, or `<module>`."""


class ChangedBlock(Struct, frozen=True, kw_only=True):
    """The changed lines of statements that follow one another on head, in one function, class or module."""

    file: str
    name: str
    lines: list[int]
    reached: list[int]
    """Those of `lines` that a case executed or traced."""
    in_compiler: bool = False
    """It lies in an overlay."""
    at_start: list[int] = []
    """The statements that took effect as the overlay was loaded, other than imports and headers."""


class FailedImport(Struct, frozen=True, kw_only=True):
    """A module that the project's own code asked for on head, and went on without."""

    file: str
    line: int
    module: str


class Part(Struct, frozen=True, kw_only=True):
    """Which share of a comparison this report holds."""

    shard: int
    shards: int
    cases: list[str]
    """The ids of the whole comparison, before `--shard`, `--device` and `--backend` chose among them."""
    edits: str | None = None
    """A digest of head's uncommitted edits, if it has any."""


class MetricTotal(Struct, frozen=True, kw_only=True):
    """A metric's sum on each side, over the cases that have it on both."""

    base: int
    head: int


class Report(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    verdict: Verdict
    version: str = ""
    """Of codegen-diff."""
    base: SideInfo
    head: SideInfo
    fail_on: list[Condition] = []
    failed_on: list[Condition] = []
    """Those of `fail_on` that the comparison met."""
    cases: list[CaseResult]
    totals: dict[str, MetricTotal] = {}
    preamble: str = ""
    """Lines removed from (`-`) and added to (`+`) the preamble of generated code. They change no case."""
    warnings: list[str] = []
    """What limits the whole comparison, or changes its rules."""
    untested: list[str] = []
    """Those of `warnings` that say a side did not run its own code. They meet the condition `incomplete`."""
    weakened: list[str] = []
    """Those of `warnings` that say head's settings weaken the gate. They meet the condition `changed`."""
    unreached: list[Unreached] = []
    """If there are any, they meet the condition `unreached`."""
    changed_lines: list[ChangedBlock] = []
    """The changed lines of Python code, without those of tests, docs and scripts."""
    failed_imports: list[FailedImport] = []
    uncompiled_tests: int = 0
    """Tests left out because they compiled nothing on either side."""
    uncompiled_failures: dict[str, int] = {}
    """How many of those fail on both sides, by head's cause."""
    reproduce: list[str] = []
    """The words of a command that repeats the comparison."""
    part: Part | None = None
