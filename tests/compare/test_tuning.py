"""Diffing autotune decisions, and the statistics of timing them."""

import random

import pytest

from codegen_diff.compare.timing import Candidates, compare_winners, time_pair
from codegen_diff.compare.tuning import changes
from codegen_diff.records.captures import Candidate, Capture, Decision
from codegen_diff.report.schema import Tuning

SHAPES = "bfloat16[64, 61], bfloat16[61, 32]"


def decision(*candidates, kind="template", operator="mm", shapes=SHAPES):
    """A candidate is `name` or `name:digest`."""
    return Decision(kind, operator, shapes, [Candidate(*each.split(":")) for each in candidates], candidates[0])


def differences(base, head):
    found = [change.tuning for change in changes(Capture(decisions=base), Capture(decisions=head))]
    return [(tuning.removed, tuning.added, tuning.changed) for tuning in found]


def test_candidates_are_removed_added_or_changed():
    assert differences([decision("a:1", "b:1", "c:1")], [decision("b:2", "c:1", "d:1")]) == [(["a"], ["d"], ["b"])]


def test_order_is_no_difference():
    first, second = decision("a", "b", kind="launch-config"), decision("c", kind="launch-config")
    assert differences([first, second], [second, decision("b", "a", kind="launch-config")]) == []


def test_a_namesake_that_is_unchanged_is_not_paired():
    same, before, after = (decision(*names, kind="launch-config") for names in (["x"], ["a", "b"], ["a"]))
    assert differences([same, before], [after, same]) == [(["b"], [], [])]


def test_what_the_listing_shows_is_left_to_it():
    assert differences([decision("a:1")], [decision("a:2")]) == []
    assert differences([decision("a", "b")], [decision("a", shapes="float32[8, 8]")]) == []


def test_padding_that_only_one_side_would_try():
    product, padding = decision("extern mm"), decision("unpadded", "padded", kind="padding")
    assert differences([padding, product], [product]) == [(["padded"], [], [])]
    assert differences([product], [padding, product]) == [([], ["padded"], [])]
    assert differences([padding, product], [decision("extern mm", shapes="float32[8, 8]")]) == []


def field(seed, noise=0.05, **milliseconds):
    chance = random.Random(seed)

    def measure(name):
        # One measurement in twenty is disturbed.
        return milliseconds[name] * chance.lognormvariate(0, noise) * (3 if chance.random() < 0.05 else 1)

    return Candidates({name: measure(name) for name in milliseconds}, measure)


def test_drift_favours_neither_side():
    clock = iter(range(100, 1000))
    outcome = time_pair(lambda: next(clock), lambda: next(clock))
    assert outcome.interval[0] < 1 < outcome.interval[1]


def test_near_equal_winners_are_never_reported():
    tuning = Tuning(operator="mm", shapes=SHAPES, added=["new"], removed=["slow"], changed=["a"])
    for seed in range(300):
        timed, finding = compare_winners(
            tuning, field(seed, a=1.0, b=1.01, slow=9), field(~seed, a=1.0, b=1.01, new=0.99)
        )
        assert finding is None
        assert timed.base_winner == timed.head_winner


@pytest.mark.parametrize(
    ("differences", "head", "winner", "effect", "words"),
    [
        ({"removed": ["best"]}, {"slow": 2}, "slow", "worse", "`best` is gone, and `slow` wins, at 2.0"),
        ({"changed": ["best"]}, {"slow": 2}, "slow", "worse", "`best` now fails or spills"),
        ({"changed": ["best"]}, {"best": 1.5, "slow": 2}, "best", "worse", "`best` has other code, at 1.5"),
        ({"changed": ["best"]}, {"best": 4, "slow": 2}, "slow", "worse", "`best` is beaten, and `slow` wins"),
        ({"added": ["new"]}, {"best": 1, "slow": 2, "new": 0.5}, "new", "better", "`best` is beaten, and `new` wins"),
        ({"added": ["twin"], "removed": ["best"]}, {"twin": 1, "slow": 2}, "twin", "neutral", "`best` is gone"),
    ],
)
def test_a_real_change_of_winner(differences, head, winner, effect, words):
    tuning = Tuning(operator="mm", shapes=SHAPES, **differences)
    timed, finding = compare_winners(tuning, field(1, 0.002, best=1, slow=2), field(2, 0.002, **head))
    assert (timed.base_winner, timed.head_winner, finding.effect) == ("best", winner, effect)
    assert words in finding.text
    assert timed.interval[0] <= timed.ratio <= timed.interval[1]
    assert timed.ratio == pytest.approx(head[winner], rel=0.02)
