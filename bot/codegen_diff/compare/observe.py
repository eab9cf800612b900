"""Take one case through capture, comparison, a second capture and verification."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import msgspec

from codegen_diff.backends.parsing import parse
from codegen_diff.cache.session import Session
from codegen_diff.compare import case, difference, existing_tests, results, tuning
from codegen_diff.compare.case import Difference, Observed
from codegen_diff.records.captures import Capture, Failed, Outcome, generated_by
from codegen_diff.records.origins import Location
from codegen_diff.report.files import Output
from codegen_diff.report.schema import CaseResult
from codegen_diff.sides.prepare import Sides
from codegen_diff.store import digest
from codegen_diff.suite.cases import Entry
from codegen_diff.suite.plan import Planned

_WORD = re.compile(r"\w+")
_FURTHER_REPEATS = range(2, 7)


@dataclass(frozen=True)
class Compared:
    result: CaseResult
    preamble: list[str]


@dataclass(frozen=True)
class LeftOut:
    """This is a test that compiles nothing on either side."""

    failure: str | None
    """The cause, if it fails. It may then have failed on its way to the compiler."""


def capture(session: Session, entry: Entry, repeat: int = 0, like: Observed | None = None) -> Observed:
    """`like`: an observation whose listing is reused if the capture is the same."""
    return _parsed(entry, existing_tests.trusted(_captured(session, entry, repeat), None), like)


def _captured(session: Session, entry: Entry, repeat: int = 0) -> Outcome:
    return entry.known or session.capture(entry.side, entry.file, entry.case, repeat)


def _excused(side: Outcome | None, other: Outcome | None) -> Outcome | None:
    """To compile nothing is a change, and no fault, where the other side shows that the fixture can be compiled."""
    is_excused = isinstance(side, Failed) and side.generated.uncompiled and other and generated_by(other).sources
    return side and (generated_by(side) if is_excused else existing_tests.trusted(side, other))


def _parsed(entry: Entry, outcome: Outcome, like: Observed | None = None) -> Observed:
    if not isinstance(outcome, Capture):
        return Observed(entry.assertions, outcome)
    listing = like.listing if like and like.listing and like.capture == outcome else parse(outcome)
    return Observed(entry.assertions, listing, verification=outcome.own_checks)


def verified(session: Session, entry: Entry, observed: Observed) -> Observed:
    if entry.is_test:  # Capturing it has run its own checks.
        return observed
    return replace(observed, verification=session.verify(entry.side, entry.file, entry.case))


@dataclass(frozen=True)
class Observer:
    session: Session
    sides: Sides
    output: Output | None
    verify: str
    sample: frozenset[str]
    """Cases to verify even if they are unchanged, because the compiler is not."""

    def observe(self, pair: Planned) -> Compared | LeftOut:
        pair, after, before = self._captured_alike(pair)
        after, before = _excused(after, before), _excused(before, after)
        key = None
        if (
            pair.base
            and pair.head
            and isinstance(after, Capture)
            and before == after
            and not self._always_verified(pair)
        ):
            key = self._key(after, pair.base, pair.head)
            if result := self.session.recall(key):
                if self.output:
                    self.output.write_sources("base", result.id, after.sources)
                    self.output.write_sources("head", result.id, after.sources)
                return Compared(result, [])
        head = _parsed(pair.head, after) if pair.head and after else None
        base = _parsed(pair.base, before, like=head) if pair.base and before else None
        outcome = self._compared(pair, base, head)
        if key and isinstance(outcome, Compared):
            self.session.remember(key, outcome.result)
        return outcome

    def _captured_alike(self, pair: Planned) -> tuple[Planned, Outcome | None, Outcome | None]:
        """Capture head and base. If `max-configs` may have kept other configs on each, capture them again."""
        # Head first: where base has the same files, it then finds the result in the cache.
        after, before = (_captured(self.session, entry) if entry else None for entry in (pair.head, pair.base))
        unshared = tuple(tuning.unshared_configs(generated_by(before), generated_by(after))) if before and after else ()
        if not (pair.base and pair.head and unshared) or pair.case.unshared_configs:
            return pair, after, before
        base, head = (
            replace(entry, assertions=replace(entry.assertions, case=replace(entry.case, unshared_configs=unshared)))
            for entry in (pair.base, pair.head)
        )
        return self._captured_alike(replace(pair, base=base, head=head))

    def _key(self, capture: Capture, *sides: Entry) -> str:
        """Digest all that a result is computed from. With an output folder, it names the files of its sources."""
        stated = [(side.case, side.assertions.stated(), sorted(side.assertions.devices)) for side in sides]
        expected = [(side.assertions.overrides, side.assertions.vacuous) for side in sides]
        return digest(msgspec.json.encode([capture, stated, expected, bool(self.output)]))

    def _compared(self, pair: Planned, base: Observed | None, head: Observed | None) -> Compared | LeftOut:
        is_test = any(entry and entry.is_test and not entry.known for entry in (pair.base, pair.head))
        base = existing_tests.without_a_later_failure(base, head)
        if is_test and existing_tests.compiles_nothing(base, head):
            return LeftOut(existing_tests.cause(head.error) if head and head.error else None)
        found = self._difference(base, head)
        # The build takes longest, so the second captures go on beside it.
        with ThreadPoolExecutor(1) as beside:
            due = pair.head if head and not is_test and self._needs_verifying(pair, base, head, found) else None
            building = beside.submit(self.session.verify, due.side, due.file, due.case) if due else None
            if base and head and found and found.changed:
                base, head = self._confirmed_both(pair, base, head)
                found = found if head.listing else None
            if building and head and head.listing:
                head = replace(head, verification=building.result())
        if pair.base and base and self._base_matters(base, head):
            base = verified(self.session, pair.base, base)
            base, head, found = _with_results_compared(base, head, found)
        trial = self._try_on_base(pair.head) if pair.head and head and head.listing and not (base or is_test) else None
        base, head = saved(self.output, "base", base), saved(self.output, "head", head)
        result = case.result(base, head, found, trial, pair.moved)
        result = existing_tests.described(result, base, head) if is_test else result
        # Under one compiler, a preamble that changes along with the code is only a consequence of that.
        return Compared(result, found.diff.preamble if found and (self.sample or not found.changed) else [])

    def _difference(self, base: Observed | None, head: Observed | None) -> Difference | None:
        before, after = base.listing if base else None, head.listing if head else None
        if before is after or (base and base.error) or (head and not after):
            return None
        # Under another compiler, an edit that the generated code does not lead to is unlikely to be the cause.
        own = head.assertions.case if head and not self.sides.compilers_differ else None
        fixture = Location(own.file, own.line) if own else None
        return difference.between(before, after, self.sides.changes, self.sides.base.settings.tolerance, fixture)

    def _confirmed_both(self, pair: Planned, base: Observed, head: Observed) -> tuple[Observed, Observed]:
        assert pair.base and pair.head
        if base.listing is None:
            return base, head
        head, base = self._confirmed(pair.head, head), self._confirmed(pair.base, base)
        # A case with few possible outputs often agrees with itself by luck, and would read as newly flaky.
        for repeat in _FURTHER_REPEATS:
            if head.other and not base.other:
                base = self._confirmed(pair.base, base, repeat)
        return base, head

    def _confirmed(self, entry: Entry, first: Observed, repeat: int = 1) -> Observed:
        """Capture again, to tell a change from a case that never gives the same code twice."""
        second = capture(self.session, entry, repeat, like=first)
        if first.capture.uncompiled and second.capture.uncompiled:
            return first
        if second.error and entry.side is self.sides.head:
            return second
        if second.listing is None or second.listing is first.listing:
            return first
        agrees = not difference.between(first.listing, second.listing, self.sides.changes).changed
        return first if agrees else replace(first, other=second.listing)

    def _always_verified(self, pair: Planned) -> bool:
        return self.verify == "all" or (self.verify == "changed" and pair.case.id in self.sample)

    def _needs_verifying(self, pair: Planned, base: Observed | None, head: Observed, found: Difference | None) -> bool:
        if self.verify == "none" or head.listing is None or head.capture.uncompiled:
            return False
        if base is None or base.listing is None or self._always_verified(pair):
            return True
        return found is not None and (found.changed or _lost_a_name(found.diff.preamble, head))

    def _base_matters(self, base: Observed, head: Observed | None) -> bool:
        """Base is built to learn whether it shares head's fault or results, or under `all` if head mends a fault."""
        if self.verify == "none" or base.listing is None or head is None:
            return False
        return head.verification is not None and bool(head.fault or head.verification.results or self.verify == "all")

    def _try_on_base(self, entry: Entry) -> Observed:
        return capture(self.session, replace(entry, side=self.sides.base))


def saved(output: Output | None, side: str, observed: Observed | None) -> Observed | None:
    """Write a side's generated files, and return the observation with their paths."""
    if observed is None or output is None:
        return observed
    return replace(observed, sources=output.write_sources(side, observed.assertions.case.id, observed.capture.sources))


def _with_results_compared(
    base: Observed, head: Observed | None, found: Difference | None
) -> tuple[Observed, Observed | None, Difference | None]:
    before, after = base.verification, head.verification if head else None
    if not (head and before and after and results.are_comparable(before, after)):
        return base, head, found
    found = replace(found, findings=[*results.findings(before, after), *found.findings]) if found else None
    before, after = replace(before, on="interpreter"), replace(after, on="interpreter")
    return replace(base, verification=before), replace(head, verification=after), found


def _lost_a_name(preamble: list[str], head: Observed) -> bool:
    """Whether the code uses a name that only base's preamble mentions, such as an import that head drops."""
    if not preamble or head.listing is None:
        return False
    removed = set(_WORD.findall("\n".join(line for line in preamble if line.startswith("-"))))
    kept = set(_WORD.findall("\n".join(line for unit in head.listing.units for line in unit.preamble)))
    return not (removed - kept).isdisjoint(_WORD.findall(head.listing.text))
