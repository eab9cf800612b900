"""Find changes in how operators are lowered: the patterns that match, and the calls that are left to ATen."""

import re
from collections import Counter
from collections.abc import Iterator

from codegen_diff.compare.cause.blame import Evidence
from codegen_diff.compare.findings.change import Change, Claim, called, called_operators
from codegen_diff.compare.findings.profile import Profile, operator, operators
from codegen_diff.listing.model import Call
from codegen_diff.words import became, count, names

_TORCH = ("aten.", "prims.")
# These tidy a graph or guard its numerics. They come and go with how it is written, and save nothing that shows.
_HOUSEKEEPING = re.compile(r"pointless_|_noop|fix_iota|(?:mul|div)_softmax_|normalize_|remove_|unfuse_|_sfdp_")


def attention(change: Change) -> Iterator[Claim]:
    """Report a change in fused attention. It goes by the calls, whether a pattern or the user asked for them."""
    for side, lost in ((change, True), (change.reversed, False)):
        fused = [call for call in side.reversed.new_calls(lambda one: one.library_calls) if "attention" in call.name]
        matmuls = [call for call in side.new_calls(lambda one: one.library_calls) if call.name.endswith("mm")]
        spelt_out = (matmuls or "_softmax" in side.gained) and "_safe_softmax" not in side.gained
        if _attentions(side.head) < _attentions(side.base) and spelt_out:
            more = len(side.head.library_calls) - len(side.base.library_calls) + _attentions(side.base)
            parts = f"{count(more - _attentions(side.head), 'matmul')} and generated code"
            whole = names(name.removeprefix("aten.") for name in called(fused))
            figures = [f"{whole} became {parts}" if lost else f"{parts} became {whole}", change.memory_figures]
            topic = f"Attention {'no longer matches' if lost else 'now matches'} the fused pattern"
            yield Claim("pattern", "worse" if lost else "better", topic, figures, change.evidence())


def pattern(change: Change) -> Iterator[Claim]:
    lost, gained = (
        [match for match in side.lost_matches if not _HOUSEKEEPING.search(match.name)]
        for side in (change, change.reversed)
    )
    if not lost and not gained:
        return
    functions = frozenset(match.name for match in lost + gained)
    around = change.evidence()
    # The calls that stand in a pattern's place tell more than all else that changed.
    gone, new = (side.new_calls(lambda one: one.calls) for side in (change.reversed, change))
    instead = change.evidence([*((call, None) for call in gone), *((None, call) for call in new)])
    stacks = [[stack for match in matches for stack in sorted(match.stacks)] for matches in (lost, gained)]
    base, head = stacks[0] or instead.base or around.base, stacks[1] or instead.head or around.head
    evidence = Evidence(base=base, head=head, functions=functions)
    before, after = (names(match.name for match in matches) for matches in (lost, gained))
    figures = [change.kernel_figures, change.memory_figures]
    if lost and gained:
        # With the same operators on both sides, this is one pattern under a new name.
        if change.base.operators != change.head.operators and change.head.steps > change.base.steps and not change.grew:
            yield Claim("pattern", "worse", f"The pattern {after} matches in place of {before}", figures, evidence)
        return
    without = change if lost else change.reversed
    cheaper = without.head.steps < without.base.steps
    computes_less = without.reversed.grew and without.head.steps <= without.base.steps
    if (cheaper and not without.gained) or computes_less:
        return  # The operators themselves are gone.
    topic = f"The pattern {before} no longer matches" if lost else f"The pattern {after} now matches"
    yield Claim("pattern", "neutral" if cheaper else "worse" if lost else "better", topic, figures, evidence)


def fallback(change: Change) -> Iterator[Claim]:
    new, gone = (side.new_calls(lambda one: one.fallbacks) for side in (change, change.reversed))
    if new and called_operators(new) <= _moved_into_graphs(change):
        new = []
    figures = [became(len(change.base.fallbacks), len(change.head.fallbacks), "fallback call"), change.kernel_figures]
    if new and not splits_at_custom_operator(change):
        evidence = change.evidence([(None, call) for call in new], blame_words(new))
        topic = f"No code is generated for {names(called(new))}"
        yield Claim("fallback", "worse" if _displaces(change) else "neutral", topic, figures, evidence)
    elif gone and not new and _displaces(change.reversed) and not splits_at_custom_operator(change.reversed):
        evidence = change.evidence([(call, None) for call in gone], blame_words(gone))
        yield Claim("fallback", "better", f"Generated code replaces {names(called(gone))}", figures, evidence)


def _moved_into_graphs(change: Change) -> set[str]:
    """Return the operators that head runs eagerly less often, and for which base generated no code either."""
    base, head = (
        Counter(operator(step.name) for step in side.timeline.run if step.is_eager)
        for side in (change.base, change.head)
    )
    return set(base - head).difference(*map(operators, change.base.listing.kernels))


def splits_at_custom_operator(change: Change) -> bool:
    """Say whether a new custom operator splits a fusion. That is its cost, as no one expects generated code for it."""
    new = change.new_calls(lambda side: side.fallbacks)
    own = bool(new) and not any(name.startswith(_TORCH) for name in called(new))
    return own and change.head.passes > change.base.passes


def blame_words(calls: list[Call]) -> set[str]:
    """Return the words by which to recognise the edit that brought these calls."""
    return called_operators(call for call in calls if call.name.startswith(_TORCH)) | {"custom_op"}


def _displaces(change: Change) -> bool:
    """Say whether head's further fallbacks take the place of generated code, as opposed to adding a computation."""
    if len(change.head.fallbacks) <= len(change.base.fallbacks):
        return False
    new = called_operators(change.new_calls(lambda side: side.fallbacks))
    repeated = new <= called_operators(change.base.fallbacks)
    shrank = change.head.passes < change.base.passes or change.reversed.grew
    split = change.head.passes > change.base.passes and not change.grew
    return shrank or bool(change.reversed.gained) or (not repeated and (split or bool(new & change.base.operators)))


def _attentions(side: Profile) -> int:
    return sum("attention" in call.name for call in side.library_calls)
