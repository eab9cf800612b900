from types import SimpleNamespace

from codegen_diff.cache.durations import Durations
from codegen_diff.records.cases import Case
from codegen_diff.suite.order import longest_first
from codegen_diff.suite.plan import Planned

NO_CHANGES = SimpleNamespace(paths=[])


def pair(name, line=1, added=False):
    entry = SimpleNamespace(case=Case(name, f"{name[0]}.py", line, name, "inductor", "cpu"))
    return Planned(None if added else entry, entry)


def ids(pairs):
    return [each.case.id for each in pairs]


def test_what_will_be_built_goes_first_and_then_the_file_with_the_longest_case(tmp_path):
    durations = Durations(tmp_path / "durations")
    for name, seconds in {"a1": 1, "a2": 2, "b1": 0.5, "b2": 3, "c1": 9}.items():
        durations.note(name, seconds)
    pairs = [pair("a1"), pair("a2"), pair("a3", added=True), pair("b1"), pair("b2", 5), pair("b3", 9), pair("c1")]
    edit = SimpleNamespace(paths=["b.py"], hunks=lambda _: [SimpleNamespace(head=range(11, 12))])
    assert ids(longest_first(pairs, edit, durations, frozenset({"c1"}))) == ["a3", "b3", "c1", "b2", "b1", "a2", "a1"]


def test_with_no_durations_one_case_of_each_file_orders_the_rest(tmp_path):
    durations = Durations(tmp_path / "durations")
    queue = longest_first([pair(f"{file}{n}") for file in "abc" for n in (1, 2)], NO_CHANGES, durations, frozenset())
    assert ids(next(queue) for _ in range(3)) == ["a1", "b1", "c1"]
    durations.note("a1", 0.001)
    durations.note("b1", 4)
    assert ids(queue) == ["c2", "b2", "a2"]
