"""What the comment says of a whole suite: totals, ranking, the diffs that it shows, and the compiler's hunks."""

from codegen_diff.render import comment, totals
from codegen_diff.render.rows import outline
from codegen_diff.report.schema import Cause, ChangedBlock, SideResult
from reports import case, costed, report, section

SAME = costed("same", ms=(10, 10))


def slower(name, times, lines=1):
    """All these cases have one edit, and the slower ones a longer diff of it."""
    changes = [section(["-a", *["+b"] * lines], edit="shared"), section(["-c", "+d", "+e", "+f"], "other", edit=name)]
    return costed(name, ms=(1, times), time=("worse", f"of {name}"), changes=changes)


def test_a_metric_has_its_total_its_tally_and_its_extremes():
    cases = [
        *(slower(f"s{times}", times) for times in range(2, 10)),
        costed("gain", ms=(4, 1), time=("better", "x")),
        SAME,
    ]
    text = comment.render(report(*cases))
    assert (
        "| GPU time (estimated) | 22 → 55 ms (+150.0%) | 1 | 8 | 1 | `s9` 1.0 → 9.0 ms | `gain` 4.0 → 1.0 ms |" in text
    )
    assert "peak memory (estimated)" not in text
    assert text.index("In total: GPU time (estimated) 22 → 55 ms") < text.index("| `s9` |") < text.index("| Total |")
    crowded = comment.render(report(*cases, *(slower(f"t{times}", times) for times in range(10, 14))))
    assert "| `gain` | 🟢 0.25×" in crowded, "twelve regressions must not crowd out the largest gain"
    assert "| `s2` |" not in crowded


def test_a_toy_case_does_not_top_a_ranking_by_its_ratio():
    toy = costed("toy", ms=(0.002, 0.02), time=("worse", "of the toy"))
    compared = report(toy, slower("model", 1.5), slower("other", 1.3), slower("third", 1.25))
    assert [row.worst.case.fixture for row in outline(compared).costs] == ["model", "other", "third", "toy"]
    assert totals.moved(compared)[0].worse[0].case.fixture == "model"
    assert outline(compared).edits[0].example.case.fixture == "model"


def test_few_changes_to_a_model_need_no_totals():
    assert "Largest regression" not in comment.render(report(slower("a", 2), slower("b", 3), SAME))


def test_occupancy_is_a_mean_and_better_when_higher():
    def occupied(name, before, after):
        base, head = (SideResult(metrics={"occupancy": share}) for share in (before, after))
        return case(name, "changed", base=base, head=head)

    (metric,) = totals.moved(report(occupied("a", 50, 100), occupied("b", 50, 50)))
    assert (metric.title, metric.amounts) == ("occupancy (mean)", "50 → 75 (+50.0%)")
    assert (len(metric.better), len(metric.worse), metric.same) == (1, 0, 1)


def test_the_diffs_are_of_the_worst_cases_and_of_the_smallest():
    tiny = case("tiny", "changed", changes=[section(["+z"], edit="tiny")])
    edits = outline(report(slower("a", 2), slower("worst", 9, lines=20), slower("b", 3), tiny)).edits
    assert [(edit.example.case.fixture, edit.chosen_as) for edit in edits[:3]] == [
        ("worst", "the worst case"),
        ("b", "the second worst case"),
        ("tiny", "the smallest diff"),
    ]
    assert len(edits) == 5


def test_each_hunk_of_the_compiler_has_the_cases_that_reached_it():
    def block(name, line, reached):
        return ChangedBlock(file="c.py", name=name, lines=[line], reached=[line] * reached, in_compiler=True)

    blocks = [block("never", 1, False), block("<module>", 2, True), block("hot", 3, True), block("rare", 4, True)]
    changed = case("a", "changed", reached={"c.py": [3, 4]}, stage="codegen", cause=Cause(file="c.py", line=4))
    text = comment.render(report(changed, case("b", reached={"c.py": [3]}), changed_lines=blocks))
    assert (
        "| `c.py:4` | `rare` | 1 case, of which 1 changed |\n"
        "| `c.py:3` | `hot` | 2 cases, of which 1 changed |\n"
        "| `c.py:1` | `never` | no case |\n"
        "| `c.py:2` | `<module>` | only the compiler's start |"
    ) in text
    assert "| `a` | `c.py:4` |" in text
    assert "The first stage that differs: `codegen` in 1 case" in text


def test_a_flaky_case_is_in_no_total():
    flaky = case("flaky", "flaky", head=SideResult(metrics={"kernels": 50}))
    (metric,) = totals.moved(report(flaky, case("a", "changed", head=SideResult(metrics={"kernels": 2}))))
    assert (metric.base, metric.head, metric.same) == (1, 2, 0)
