"""Describe how two listings of a case differ, as a diff and as findings."""

from msgspec.structs import replace

from codegen_diff.compare import opcodes, stages, tuning
from codegen_diff.compare.case import Difference
from codegen_diff.compare.cause.blame import Blame
from codegen_diff.compare.cost.table import table
from codegen_diff.compare.diff import Pair, diff_listings
from codegen_diff.compare.findings.change import Change
from codegen_diff.compare.findings.profile import Profile
from codegen_diff.compare.findings.selection import explain
from codegen_diff.listing.model import Kernel, Listing
from codegen_diff.records.origins import Location
from codegen_diff.report.schema import SourceLine
from codegen_diff.settings.registry import Tolerance
from codegen_diff.sides.changes import Changes

_USUAL = Tolerance()


def between(
    base: Listing | None,
    head: Listing | None,
    changes: Changes,
    tolerance: Tolerance = _USUAL,
    fixture: Location | None = None,
) -> Difference:
    """Compare two listings. A side is None where the case is absent or broken there.

    `fixture` is where the case is defined. Any edit to what that runs may be blamed, for lack of a nearer one.
    """
    diff = diff_listings(base, head)
    if base is None or head is None:
        return Difference(diff, [], diff.sections, [])
    change = Change(Profile(base), Profile(head), diff.pairs, tolerance)
    blame = Blame(changes, change.inputs_differ, fixture)
    sections = [
        replace(section, lines=_lines(pair, change, blame), same_machine_code=_builds_alike(pair))
        if pair.changed
        else section
        for pair, section in zip(diff.pairs, diff.sections, strict=True)
    ]
    findings = explain(change, blame)
    decisions = list(tuning.changes(base.capture, head.capture))
    # A generated kernel whose change has a finding gets other launch configs as a matter of course.
    written = {kernel.name.rpartition("_")[0] for kernel in head.kernels if kernel.tuning}
    explained = bool(findings)
    edited = {kernel.name for _, kernel in change.kernels if kernel.is_users}
    for decision in decisions:
        # An edit to a kernel changes the code of all its configs, and the diff shows that of one.
        if decision.head.operator in edited and decision.keeps_its_configs:
            continue
        if not explained or decision.head.kind != "launch-config" or decision.head.operator in written:
            findings.append(decision.finding)
    findings += tuning.settings(base.capture, head.capture)
    cost = table(base, head, diff.pairs) if diff.changed or findings else None
    tunings = [decision.tuning for decision in decisions]
    stage = stages.first_difference(base, head, bool(change.edited)) if diff.changed or findings else (None, "")
    return Difference(diff, findings, sections, tunings, cost, list(opcodes.changed(change.hand_written)), *stage)


def _builds_alike(pair: Pair) -> bool:
    """Tell whether both sides of a kernel were built with the same configs, and into the same machine code."""
    if not (isinstance(pair.base, Kernel) and isinstance(pair.head, Kernel)):
        return False
    base, head = ([(used, used.machine_code) for used in kernel.resources] for kernel in (pair.base, pair.head))
    return bool(base) and base == head and all(digest for _, digest in base)


def _lines(pair: Pair, change: Change, blame: Blame) -> list[SourceLine]:
    """Return a section's source lines. A wrapper comes from the whole program, so it gets only the blamed ones."""
    lines = blame.lines(change.evidence([pair]))
    return lines if isinstance(pair.head, Kernel) else [line for line in lines if line.changed]
