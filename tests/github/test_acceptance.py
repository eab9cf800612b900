"""The label accepts one diff, when someone with write access adds it after that diff was posted."""

import pytest
from msgspec.structs import replace

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.diff import diff_listings
from codegen_diff.errors import UsageError
from codegen_diff.github.acceptance import digest
from codegen_diff.records.captures import Capture, Source
from codegen_diff.report.schema import Facts, KernelCode, LineOpcodes, SideFacts, SideResult, Tuning
from reports import case, check, costed, finding, report, section, side

GATE = ("broken", "checks", "changed")
CASE = case(status="changed", changes=[section([" x", "-a", "+b"])], findings=[finding(file="lib.py", line=3)])
DIFF = report(CASE, fail_on=GATE)
OTHER = report(case(status="changed", changes=[section([" x", "-a", "+c"])]), fail_on=GATE)
REBASED = report(
    replace(
        CASE,
        diff=CASE.diff.replace("-1,2 +1,2", "-7,2 +7,2"),
        line=50,
        findings=[finding("3 became 4", file="lib.py", line=30)],
    ),
    case("new_on_base"),
    fail_on=GATE,
    base=side("b" * 40),
    head=side("3" * 40),
)


@pytest.fixture
def accepted(github, runner):
    assert runner.publish(DIFF) == 1
    github.label("maintainer")
    assert runner.publish(DIFF) == 0


@pytest.mark.usefixtures("accepted")
class TestOnceAccepted:
    def test_the_status_and_comment_say_who_did(self, github, runner):
        assert github.state(runner.head) == "success"
        assert github.statuses[-1]["description"].startswith("Accepted by maintainer")
        assert "`maintainer` accepted this diff" in runner.comment
        assert runner.outputs == "verdict=changed\n"

    def test_it_survives_a_rebase(self, github, runner):
        github.push("2" * 40)
        assert runner.publish(REBASED) == 0
        assert github.state("2" * 40) == "success"

    def test_it_survives_a_crash(self, runner):
        (runner.folder / "report.json").unlink()
        with pytest.raises(UsageError):
            runner.publish(None)
        assert runner.publish(DIFF) == 0

    def test_it_lapses_with_the_diff_and_can_be_given_again(self, github, runner):
        github.push("2" * 40)
        assert runner.publish(OTHER) == 1
        assert "added before this diff was posted" in runner.comment
        assert github.pulls[7]["labels"] == []
        github.label("maintainer")
        assert runner.publish(OTHER) == 0

    def test_it_stays_lapsed_if_the_label_cannot_be_removed(self, github, runner):
        github.fail("remove_label", 403, times=99)
        assert [runner.publish(OTHER), runner.publish(OTHER), runner.publish(DIFF)] == [1, 1, 1]

    def test_removing_the_label_withdraws_it(self, github, runner):
        github.pulls[7]["labels"].clear()
        assert runner.publish(DIFF) == 1

    def test_it_does_not_excuse_a_failed_check(self, runner):
        assert runner.publish(report(replace(CASE, checks=[check(head="fail")]), fail_on=GATE)) == 1

    def test_it_does_not_hold_if_github_cannot_confirm_it(self, github, runner):
        github.fail("get_permission", 500, times=99)
        with pytest.raises(UsageError):
            runner.publish(DIFF)
        assert github.state(runner.head) == "failure"

    @pytest.mark.parametrize(
        ("result", "state"), [(REBASED, "success"), (replace(OTHER, head=REBASED.head), "failure")]
    )
    def test_it_carries_into_the_merge_queue(self, github, runner, result, state):
        before = runner.comment
        group = {"head_sha": "3" * 40, "head_ref": "refs/heads/gh-readonly-queue/main/pr-7-" + "0" * 40}
        runner.publish(result, event="merge_group", payload={"merge_group": group})
        assert (github.state("3" * 40), runner.comment) == (state, before)

    def test_a_forks_two_runs_agree(self, github, runner):
        github.read_only = True
        assert runner.publish(REBASED) == 0
        github.read_only = False
        assert runner.publish(REBASED, **runner.workflow_run()) == 0


@pytest.mark.parametrize("permission", ["read", None])
def test_a_labeller_needs_write_access(github, runner, permission):
    runner.publish(DIFF)
    github.label("triager", permission)
    assert runner.publish(DIFF) == 1
    assert "no write access" in runner.comment


def test_a_label_does_not_accept_a_diff_that_was_not_yet_posted(github, runner):
    runner.publish(DIFF)
    github.push("2" * 40)
    github.label("maintainer")
    assert runner.publish(OTHER) == 1


def test_a_strangers_comment_cannot_vouch_for_a_diff(github, runner):
    github.label("maintainer")
    github.say("stranger", f"<!-- codegen-diff: diff={digest(DIFF)} after=0 -->")
    assert runner.publish(DIFF) == 1


def test_the_labelling_is_found_among_many_events(github, runner):
    runner.publish(DIFF)
    for number in range(120):
        github.label("triager", "read", name=f"area-{number}")
    github.label("maintainer")
    github.label("triager", "read", name="later")
    assert runner.publish(DIFF) == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"id": "another"},
        {"status": "added"},
        {"diff": "@@ -1 +1 @@\n-a\n+b\n+b"},
        {"diff": CASE.diff.replace(" x", " y")},
        {"diff": CASE.diff.replace("cpp_fused", "cpp_other")},
        {"findings": [finding(file="other.py", line=3)]},
        {"findings": [*CASE.findings, finding(kind="graph-break", effect="neutral")]},
        {"checks": [check(head=None, declared="base")]},
        {"head": SideResult(metrics={"graphs": 1, "kernels": 1, "spills": 87})},
        {"head": SideResult(metrics={"graphs": 1, "kernels": 1, "launches": 12})},
        {"findings": [*CASE.findings, finding(kind="time")]},
        {"tunings": [Tuning(operator="mm", shapes="8x8", removed=["BLOCK=16"])]},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_the_digest_covers(changes):
    assert digest(report(replace(CASE, **changes))) != digest(DIFF)


def test_the_digest_ignores_timings():
    timed = replace(CASE, tunings=[Tuning(operator="mm", shapes="8x8", base_winner="a", head_winner="b", ratio=1.01)])
    assert digest(report(timed)) == digest(DIFF)


def test_the_digest_ignores_the_lines_of_machine_code():
    line = LineOpcodes(file="kernels.py", line=7, text="x * 2", base={"add.f32": 1}, head={"mul.f32": 1})
    placed = replace(CASE, machine_code=[KernelCode(name="scale", base={}, head={}, lines=[line])])
    assert digest(report(placed)) == digest(DIFF)


def test_a_report_with_no_estimates_has_the_digest_that_it_had_before_there_were_any():
    assert digest(DIFF) == "4877bfc5f3c47b6e64a258c3dd8596e43f0fab50747908ac9c4959d01acf1de3"


def test_an_estimate_may_drift_even_across_the_tolerance():
    def drifted(ms, effect, **totals):
        explaining = finding(f"{ms} ms", "attention", effect, topic="Attention left the flash kernel")
        return digest(report(costed(ms=(3, ms), mb=(200, 70 * ms), findings=[explaining], **totals)))

    slower = drifted(4, "worse", time=("worse", "a"))
    assert slower == drifted(5, "worse", time=("worse", "b"), peak=("worse", "c")) == drifted(3.1, "neutral")
    assert slower == digest(report(costed(findings=[finding(kind="sync", effect="better")])))


def test_the_digest_covers_the_timelines_difference_and_what_no_estimate_covers():
    def eager(line, **fields):
        changes = [section([line], "timeline", kind="text", language="text", edit=line)]
        return digest(report(costed(ms=(3, 4), time=("worse", "a"), changes=changes, **fields)))

    lost = finding(kind="cuda-graph", topic="CUDA graphs no longer replay it")
    assert len({eager("+aten.add"), eager("+aten.mul"), eager("+aten.add", findings=[lost])}) == 3


def test_with_no_diff_the_digest_covers_which_totals_are_worse_but_not_by_how_much():
    def undiffed(ms, **totals):
        spills = finding("Spills 8 bytes", "spills", totals["time"][0] if totals else "neutral")
        return digest(report(costed(ms=(3, ms), changes=[], findings=[spills], **totals)))

    worse = "worse", "it spills"
    assert undiffed(4, time=worse) == undiffed(4.2, time=worse)
    assert undiffed(2, time=("better", "it spills")) == undiffed(3)
    assert len({undiffed(3), undiffed(4, time=worse), undiffed(4, time=worse, peak=worse)}) == 3


def test_the_digest_covers_the_figures_of_a_finding_that_has_no_diff():
    two, three = (case(status="changed", changes=[], findings=[finding(f"1 graph became {n}")]) for n in (2, 3))
    assert digest(report(two)) != digest(report(three))


@pytest.mark.parametrize(
    "more",
    [
        report(CASE, case("other", checks=[check(head=None, declared="base")])),
        report(CASE, head=side(settings={**side().settings, "threads": "1"})),
        report(CASE, head=side(versions={**side().versions, "torch": "2.16.0"})),
        report(CASE, case("other", "skipped", base=case().base)),
        report(CASE, case("other", weakened=["It is no longer verified."])),
        report(CASE, weakened=["The setting `verify` changes from `all` to `none`"]),
    ],
    ids=["assertion", "setting", "version", "newly skipped", "weaker fixture", "weaker gate"],
)
def test_the_digest_covers_what_changed_outside_the_diff(more):
    assert digest(more) != digest(DIFF)


def test_a_case_that_became_flaky_can_be_accepted_although_its_code_varies():
    facts = Facts(base=SideFacts(ran="captured"), head=SideFacts(ran="captured", stable=False), differs=None)
    one, other = (report(case(status="flaky", facts=facts, changes=[section(["-a", line])])) for line in ("+b", "+c"))
    assert digest(one) == digest(other) != digest(report(case()))


def edited(*titles, which):
    kernels = [section(title=title) if index == which else section([], title) for index, title in enumerate(titles)]
    return digest(report(case(status="changed", changes=kernels)))


def test_the_digest_tells_namesakes_apart_but_ignores_their_numbers():
    first, second = (edited("kernel fused_add_0", "kernel fused_add_1", which=which) for which in (0, 1))
    assert first != second
    assert edited("kernel fused_mul_0", "kernel fused_add_1", "kernel fused_add_2", which=2) == second


def without_line(files, name, index):
    """The digest of the real diff that drops one line from one of `files`, each a string of one-letter lines."""
    after = files | {name: files[name][:index] + files[name][index + 1 :]}
    base, head = (
        parse(Capture([Source(title, "text", "\n".join(text) + "\n") for title, text in each.items()]))
        for each in (files, after)
    )
    diff = diff_listings(base, head)
    assert diff.changed
    return digest(report(case(status="changed", diff=diff.text, sections=diff.sections)))


def test_dropping_the_same_line_from_another_file_or_place_is_another_diff():
    files = {"fill_0.cu": "aSbaSb{Sc}Sc", "fill_1.cu": "aSbaSb{Sc}Sc"}
    assert len({without_line(files, name, index) for name in files for index in (1, 4, 7, 10)}) == 8


def test_lines_and_files_that_a_rebase_adds_leave_the_diff_the_same():
    reviewed = without_line({"fill.cu": "aSbaSb"}, "fill.cu", 4)
    assert without_line({"a.cu": "aSb", "fill.cu": "xSyaSbaSz"}, "fill.cu", 7) == reviewed


def test_an_acceptance_of_a_slower_compiler_does_not_depend_on_which_case_showed_it():
    slower = [finding("It compiles more slowly", "compile-time")]
    first = report(case("a", findings=slower), case("b"), case("c", "changed", notes=["Timed once, it compiles…"]))
    second = report(case("a"), case("b", findings=slower), case("c", "changed", findings=slower))
    assert digest(first) == digest(second)
    assert digest(first) != digest(report(case("a"), case("b"), case("c", "changed")))
