"""Short names for cases."""

from collections import Counter
from collections.abc import Sequence

from codegen_diff.render.rows import CostRow, grouped
from codegen_diff.render.text import InlineCode, Phrase, code, joined
from codegen_diff.report.schema import CaseResult
from codegen_diff.words import count

_MOST_CARDS = 10


class Names:
    """A case's short name is the part of its id that tells it from the report's other cases."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        self._short: dict[str, str] = {}
        """The names leave out the card."""
        self._on_cards = Counter(map(_without_card, cases))
        for fixture, siblings in grouped(cases, lambda case: case.fixture).items():
            one_target = len({(case.backend, case.device) for case in siblings}) == 1
            target = f"@{siblings[0].backend}:{siblings[0].device}" * one_target
            whole = list(dict.fromkeys(map(_without_card, siblings)))
            ids = [case_id.removesuffix(target) for case_id in whole]
            names = [name[name.find(f"::{fixture}") + 2 :] if f"::{fixture}" in name else name for name in ids]
            self._short.update(zip(whole, names if len(set(names)) == len(names) else ids, strict=True))

    def one(self, case: CaseResult) -> Phrase:
        return self._of([case])

    def quoted(self, row: CostRow) -> Phrase:
        """Name the case whose figures a row shows, and count the cases that it stands for."""
        cards = self._cards(row.cases) if len(set(map(_without_card, row.cases))) == 1 else ()
        best = row.members[-1].time
        is_more = best.effect == "better" and best.change not in ("", row.worst.time.change)
        ending = f"; the best is {best.change})" if is_more else ")"
        among = (f" (worst of {len(row.members):,}", *cards, ending) if len(row.members) > 1 else ()
        return self.one(row.worst.case) + among

    def some(self, cases: Sequence[CaseResult], most: int = 2) -> Phrase:
        """Name the first `most` fixtures of `cases` and count the other cases. If there are many, only count them."""
        groups = list(grouped(cases, lambda case: case.fixture).values())
        if len(groups) > 3 * most:
            return (count(len(cases), "case"), *self._cards(cases))
        rest = sum(map(len, groups[most:]))
        return joined(list(map(self._of, groups[:most])), ", ") + ((f" +{rest:,}",) if rest else ())

    def _of(self, siblings: Sequence[CaseResult]) -> Phrase:
        ids = list(dict.fromkeys(map(_without_card, siblings)))
        name = (_name(self._short[ids[0]]),) if len(ids) == 1 else (_name(siblings[0].fixture), f" ×{len(ids):,}")
        return name + self._cards(siblings)

    def _cards(self, cases: Sequence[CaseResult]) -> Phrase:
        """Name the cards of these cases, unless the cases stand for all the cards that they have."""
        present = Counter(map(_without_card, cases))
        if all(times == self._on_cards[case_id] for case_id, times in present.items()):
            return ()
        cards = dict.fromkeys(card for case in cases if (card := _card_in_id(case)))
        return (" on ", *joined([(code(card, 20),) for card in list(cards)[:_MOST_CARDS]], ", "))


def _card_in_id(case: CaseResult) -> str:
    card = case.card or "real"
    return card if case.id.endswith(f":{case.device}/{card}") else ""


def _without_card(case: CaseResult) -> str:
    return case.id.rpartition("/")[0] if _card_in_id(case) else case.id


def _name(name: str) -> InlineCode:
    """Cut the middle out of a long name, since parametrised tests share a long start."""
    return code(name if len(name) <= 60 else f"{name[:20]}…{name[-39:]}", 60)
