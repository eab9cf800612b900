"""Find the first stage of the compiler at which two sides differ, and the scheduler's reason for a lost fusion."""

import re
from collections import Counter

from codegen_diff.compare import dependencies, tuning
from codegen_diff.compare.align import align
from codegen_diff.compare.hunks import hunks
from codegen_diff.listing.code import Code
from codegen_diff.listing.ir import numbered
from codegen_diff.listing.model import Kernel, Listing, Section, Stage
from codegen_diff.records.stages import BEFORE_FUSION, DYNAMO, FORMS, CompilerStage
from codegen_diff.words import clip

_MOST_LINES = 300
_REASON_WIDTH = 120
# A symbolic size, such as `s77`, is named after its variable, and so counts as a name too.
_VALUE = re.compile(r"(?:%|\b(?=s\d+\b))(?P<name>\w+)")


def first_difference(base: Listing, head: Listing, is_edited: bool) -> tuple[CompilerStage | None, str]:
    """Return the stage and its diff, for a case that changed. `is_edited` says that the diff has a listed section."""
    old, new = base.capture.stages.forms, head.capture.stages.forms
    # A side that compiled nothing has no forms. One that lacks only some has a compiler that cannot show them.
    for form in (form for form in FORMS if (form in old and form in new) or not (old and new)):
        if old.get(form) != new.get(form):
            before, after = _code(old.get(form, "")), _code(new.get(form, ""))
            if before.digest != after.digest:
                return FORMS[form], "\n".join(_first(hunks(align(before, after, {}, {}), form, {}, {})))
    kinds = {decision.head.kind for decision in tuning.changes(base.capture, head.capture)}
    if _generated(base) != _generated(head) or kinds & {"template", "padding"}:
        return "codegen", ""
    if _built(base) != _built(head) or kinds or any(dependencies.changed(base, head)):
        return "build", ""
    # The same code is given other tensors, and Dynamo is what binds them.
    return "dynamo" if is_edited and DYNAMO in new else None, ""


def why_not_fused(base: Listing, head: Listing) -> str | None:
    """Return why head's scheduler kept apart operations that base's fused, if it gave a reason."""
    old, new = base.capture.stages, head.capture.stages
    if not (old.groups and new.refusals):
        return None
    before, after = (_code(side.forms[BEFORE_FUSION]) for side in (old, new))
    on_base = {line: group for group, lines in enumerate(old.groups) for line in lines}
    was_in = {line: on_base[earlier] for earlier, line in align(before, after, {}, {}).matches if earlier in on_base}
    origins = [{was_in[line] for line in lines if line in was_in} for lines in new.groups]
    lost = [refusal for refusal in new.refusals if origins[refusal.first] & origins[refusal.second]]
    # Two parts of a split kernel may never have been neighbours, and their reason then says nothing of the split.
    reasons = Counter(refusal.reason for refusal in [each for each in lost if each.is_vertical] or lost)
    return clip(" ".join(reasons.most_common(1)[0][0].replace("`", "'").split()), _REASON_WIDTH) if reasons else None


def text(listing: Listing, stage: str) -> str:
    """Return what a stage made of a case, for `show`."""
    capture = listing.capture
    if stage == "codegen":
        parts = {source.name: source.text for source in capture.sources}
    elif stage == "build":
        built = (kernel for kernel in listing.kernels if kernel.resources)
        parts = {kernel.title: "\n".join(used.line for used in kernel.resources) for kernel in built}
        parts |= {section.title: "\n".join(section.lines) for section in listing.sections if isinstance(section, Stage)}
        parts |= {title: dependency.text for title, dependency in capture.dependencies.items()}
    else:
        parts = {form: written for form, written in capture.stages.forms.items() if FORMS[form] == stage}
    return "".join(f"#### {title}\n{part.rstrip()}\n" for title, part in parts.items()) or "It has no such stage.\n"


def _code(form: str) -> Code:
    return numbered(form.split("\n") if form else [], _VALUE, defines=_defines)


def _defines(line: str, found: re.Match[str]) -> bool:
    return found[0].startswith("%") and not line[: found.start()].strip()


def _first(lines: list[str]) -> list[str]:
    rest = [f"@@ {len(lines) - _MOST_LINES:,} more lines: `show --stage` prints a side's whole text"]
    return lines if len(lines) <= _MOST_LINES + 1 else lines[:_MOST_LINES] + rest


def _generated(listing: Listing) -> list[str]:
    """Digest each section as the code generator wrote it. A kernel's code ends with a line for each of its builds."""

    def digest(section: Section) -> str:
        builds = len(section.resources) if isinstance(section, Kernel) else 0
        return Code(section.code.lines[: len(section.code.lines) - builds]).digest

    return [digest(section) for section in listing.sections if not isinstance(section, Stage)]


def _built(listing: Listing) -> list[str]:
    return [section.code.digest for section in listing.sections]
