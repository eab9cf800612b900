"""Run every rule, let the cost decide their effects, and keep the findings that explain the case."""

from dataclasses import replace

from codegen_diff.compare.cause.blame import Blame
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.compare.findings.cost import Judgement, MovedTotal
from codegen_diff.compare.findings.registry import KINDS
from codegen_diff.records.origins import Location
from codegen_diff.report.schema import Finding
from codegen_diff.words import sentence

_RANKS = ("worse", "better", "neutral")
Blamed = tuple[Claim, Location | None]


def explain(change: Change, blame: Blame) -> list[Finding]:
    """Return the findings about the totals, and then their causes without the symptoms of those."""
    judgement = Judgement.of(change)
    claims = [_judged(claim, judgement) for claim in _claims(change)]
    kept: list[Blamed] = []
    for claim in sorted(claims, key=lambda one: _RANKS.index(one.effect)):
        cause = blame.cause(claim.evidence)
        related = [other for other, at in kept if not (at and cause and at != cause)]
        if not any(_explains(other, claim) for other in related):
            kept.append((claim, cause))
    explaining = [_finding(claim, _text(claim, cause), cause) for claim, cause in kept]
    return _totals(judgement, kept, blame) + explaining if judgement else explaining


def _claims(change: Change) -> list[Claim]:
    timelines = bool(change.base.listing.estimate and change.head.listing.estimate)
    has = {
        "nothing": True,
        "timelines": timelines,
        "code": not change.lacks_code,
        "edited code": change.edited and not change.lacks_code,
    }
    claims = [claim for kind in KINDS.values() if has[kind.needs] for rule in kind.rules for claim in rule(change)]
    invalid = {kind for claim in claims for kind in KINDS[claim.kind].invalidates}
    return [claim for claim in claims if claim.kind not in invalid]


def _judged(claim: Claim, judgement: Judgement | None) -> Claim:
    """Make a claim neutral if the estimates cover its kind and do not bear it out, or if its direction is in doubt."""
    stands = claim.certain
    if judgement and _is_covered(claim, judgement):
        stands = judgement.allows(claim, KINDS[claim.kind].explains)
        if not stands and claim.if_steady and judgement.is_steady:
            claim = replace(claim, figures=[*claim.figures, claim.if_steady])
    return claim if stands else replace(claim, effect="neutral")


def _is_covered(claim: Claim, judgement: Judgement) -> bool:
    kind = KINDS[claim.kind]
    exempt = not claim.priced or (kind.at_any_size and judgement.change.resized)
    return judgement.head.timeline.device in kind.priced_on and not exempt


def _totals(judgement: Judgement, kept: list[Blamed], blame: Blame) -> list[Finding]:
    losses = [other.kind for other, _ in kept if other.effect == "worse" and not _is_covered(other, judgement)]
    found = []
    for total in judgement.totals():
        if losses and not total.obstacle and (total.claim.kind, total.claim.effect) == ("cost", "better"):
            total = replace(total, obstacle=f"the estimate leaves out what the `{losses[0]}` finding costs")
        found.append(_total(total, judgement, kept, blame))
    return found


def _total(total: MovedTotal, judgement: Judgement, kept: list[Blamed], blame: Blame) -> Finding:
    """Give a total's finding its reason: a finding of the same effect, or else the step that moves it most."""
    claim, cause = total.claim, None
    kind = claim.kind
    reasons = (each for each in kept if kind in KINDS[each[0].kind].explains and judgement.bears_out(each[0], kind))
    if total.obstacle:
        claim = replace(claim, effect="neutral")
        clause, reason = f"but {total.obstacle}", f"Not judged, since {total.obstacle}"
    elif explaining := next(reasons, None):
        clause, reason, cause = f"because {_as_clause(explaining[0].topic)}", _text(*explaining), explaining[1]
    else:
        clause, reason = f"because {total.largest}", total.largest[0].upper() + total.largest[1:]
    return _finding(claim, f"{total.figures}, {clause}", cause or blame.cause(claim.evidence), reason)


def _as_clause(topic: str) -> str:
    clause = topic.partition(": ")[0].replace("New graph break", "There is a new graph break")
    return clause if clause[1:2].isupper() else clause[0].lower() + clause[1:]


def _finding(claim: Claim, text: str, cause: Location | None, reason: str = "") -> Finding:
    file, line = (cause.file, cause.line) if cause else (None, None)
    return Finding(
        kind=claim.kind, effect=claim.effect, text=text, topic=claim.topic, reason=reason, file=file, line=line
    )


def _text(claim: Claim, cause: Location | None) -> str:
    place = claim.place
    return sentence(claim.topic, f"at `{place.file}:{place.line}`" if place and place != cause else "", *claim.figures)


def _explains(first: Claim, second: Claim) -> bool:
    if first.effect != second.effect and "neutral" not in (first.effect, second.effect):
        return True
    if second.effect == "neutral" and first.effect != "neutral" and KINDS[second.kind].minor:
        return True
    return second.kind in KINDS[first.kind].symptoms
