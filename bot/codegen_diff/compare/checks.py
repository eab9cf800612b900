"""Evaluate a case's assertions on each side."""

from collections.abc import Collection, Iterator, Sequence

from codegen_diff.listing.model import Listing
from codegen_diff.records.cases import Limit
from codegen_diff.report.schema import Check, CheckOutcome
from codegen_diff.suite.assertions import Assertions, limit_text


def check(
    base: Assertions | None, head: Assertions, on_base: Sequence[Listing], on_head: Sequence[Listing]
) -> list[Check]:
    """Return head's assertions on both sides, then those of base that stop applying.

    A side has several listings if it is flaky. Then head fails if any of them does, and base only if all do, so that
    flakiness never excuses a failure.
    """
    results = {listing: head.failures(listing) for listing in {*on_base, *on_head}}
    inherited: list[tuple[str, Check]] = []
    if base:
        own = results if base.demands() == head.demands() else {listing: base.failures(listing) for listing in results}
        found = _own_checks(base, [own[listing] for listing in on_base], [own[listing] for listing in on_head])
        inherited = list(zip(base.demands(), found, strict=True))
    checks = []
    for index, (stated, demand) in enumerate(zip(head.stated(), head.demands(), strict=True)):
        (file, line), text = head.place(*stated), stated[1]
        detail = next(filter(None, (results[listing][index] for listing in on_head)), None)
        outcome = _outcome([results[listing][index] for listing in on_base])
        if earlier := next((each for each in inherited if each[0] == demand), None):
            inherited.remove(earlier)
            # A directive depends on those before it. If an edit to them made it fail, base did not fail it.
            if detail and earlier[1].base == "pass":
                outcome = "pass"
        checks.append(
            Check(
                file=file,
                line=line,
                text=text,
                base=outcome,
                head=_outcome([detail]) if on_head else None,
                declared="both" if earlier else "head",
                detail=detail,
            )
        )
    tightened = {
        limit_text(old) for old in (base.limits() if base else ()) for new in head.limits() if _implies(new, old)
    }
    return checks + [dropped for demand, dropped in inherited if demand not in tightened]


def of_removed(base: Assertions, on_base: Sequence[Listing], moved: Collection[str]) -> list[Check]:
    """Return the assertions that go with a removed case. `moved` holds the demands that other cases still make."""
    checks = _own_checks(base, list(map(base.failures, on_base)), [])
    return [check for demand, check in zip(base.demands(), checks, strict=True) if demand not in moved]


def weakened(base: Assertions, head: Assertions, on_head: Sequence[Listing], checks: Sequence[Check]) -> Iterator[str]:
    """Say how head's fixture checks less than base's, other than by dropping an assertion."""
    yield from _looser_verification(base.case.verify, head.case.verify)
    if base.demands() == head.demands():
        return
    # A new `CHECK:` above a `CHECK-NOT:` shrinks its region. Only the first failure counts: it may cause the others.
    failing = (index for listing in on_head for index, why in enumerate(base.failures(listing)) if why)
    if (first := next(failing, None)) is not None:
        demand = base.demands()[first]
        kept = [check for wanted, check in zip(head.demands(), checks, strict=False) if wanted == demand]
        if kept and all(check.head == "pass" for check in kept) and len(kept) >= base.demands().count(demand):
            yield f"`{kept[0].text}` would fail on head, and passes only because the directives around it changed."


def _looser_verification(base: bool | dict[str, float], head: bool | dict[str, float]) -> Iterator[str]:
    if base is False or base == head:
        return
    if head is False:
        yield "Sets `verify=False`, so its results are no longer compared with eager's."
        return
    before, after = ({} if isinstance(verify, bool) else verify for verify in (base, head))
    for name in sorted({*before, *after}):
        if (name in before) != (name in after):
            # A default depends on the results' types, so only zero is sure to be no looser than the other value.
            if after.get(name) != 0:
                old, new = (f"{given[name]:g}" if name in given else "the default" for given in (before, after))
                yield f"Changes `{name}` for the comparison with eager from {old} to {new}, which may be looser."
        elif after[name] > before[name]:
            yield f"Loosens `{name}` for the comparison with eager from {before[name]:g} to {after[name]:g}."


def _own_checks(
    base: Assertions, on_base: Sequence[Sequence[str | None]], on_head: Sequence[Sequence[str | None]]
) -> list[Check]:
    """Return base's assertions as they are reported if head drops them, given their failures on each listing."""
    return [
        Check(
            file=base.place(line, text)[0],
            line=base.place(line, text)[1],
            text=text,
            base=_outcome([failures[index] for failures in on_base]),
            head=None,
            declared="base",
            detail=next(filter(None, (failures[index] for failures in on_head)), None),
        )
        for index, (line, text) in enumerate(base.stated())
    ]


def _implies(new: Limit, old: Limit) -> bool:
    low = old.lowest is None or (new.lowest or 0) >= old.lowest
    high = old.highest is None or (new.highest is not None and new.highest <= old.highest)
    return new.metric == old.metric and low and high


def _outcome(failures: Sequence[str | None]) -> CheckOutcome | None:
    if not failures:
        return None
    return "fail" if all(failures) else "pass"
