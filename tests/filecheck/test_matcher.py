from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pytest

from codegen_diff.filecheck import parse, run, search
from codegen_diff.records.cases import SourceComment

LISTING = """\
graph 0: forward
def triton_poi_fused_add_0(in_ptr0, in_ptr1, out_ptr0, xnumel):
    xnumel = 1024
    tmp0 = tl.load(in_ptr0 + (x0), xmask)
    tmp1 = tl.load(in_ptr1 + (x0), xmask)
    tmp2 = tmp0 + tmp1
    tl.store(out_ptr0 + (x0), tmp2, xmask)

graph 1: backward
    buf0 = empty_strided_cuda((2048, ), (1, ), torch.float32)
    return [[buf0]]
"""


def results(*lines, listing=LISTING):
    return run(parse([SourceComment(number, line) for number, line in enumerate(lines, 1)], {"CHECK"}), listing)


def detail(*lines, listing=LISTING):
    return results(*lines, listing=listing)[-1].detail


# Each directive is marked + if it must pass and - if it must fail.
EXAMPLES = {
    "in order": ["+CHECK: tl.load", "+CHECK: tl.store", "-CHECK: tl.load"],
    "blanks": ["+CHECK: tmp2   =\ttmp0", "-CHECK: tmp2,xmask"],
    "next and same": ["+CHECK: tmp0 =", "+CHECK-SAME: xmask", "+CHECK-NEXT: tmp1 =", "-CHECK-NEXT: tl.store"],
    "empty": ["+CHECK: tl.store", "+CHECK-EMPTY:", "+CHECK-NEXT: graph 1", "-CHECK-EMPTY:"],
    "not, between matches": ["+CHECK: tmp2 =", "+CHECK-NOT: tl.load", "-CHECK-NOT: tl.store", "+CHECK: graph 1"],
    "dag": ["+CHECK-DAG: tl.store", "+CHECK-DAG: tl.load", "+CHECK-DAG: tl.load", "-CHECK-DAG: tl.load"],
    "not orders dags": ["+CHECK-DAG: tl.store", "+CHECK-NOT: nothing", "-CHECK-DAG: tl.load"],
    "labels fence": ["+CHECK-LABEL: forward", "-CHECK: buf0", "+CHECK-LABEL: backward", "+CHECK-NOT: tl.load"],
    "count is at least": ["+CHECK-COUNT-2: xmask"],
    "too few": ["-CHECK-COUNT-3: tl.load"],
    "exactly": ["+CHECK-COUNT-EXACTLY-2: tl.load"],
    "too many": ["-CHECK-COUNT-EXACTLY-2: xmask"],
    "exactly, up to the next match": ["+CHECK-COUNT-EXACTLY-2: xmask", "+CHECK: tl.store"],
    "literal": ["+CHECK{LITERAL}: [[buf0]]"],
    "regex": ["+CHECK: xnumel = {{[[:digit:]]+$}}", "-CHECK: tmp0{{.*}}tl.store"],
    "torch's regex": [r"+CHECK-REGEX: (?i)XNUMEL = \d{4}", "+CHECK-NEXT: tmp0", r"-CHECK-REGEX: float\d{3}"],
    "variables": ["+CHECK: [[SUM:tmp[0-9]+]] = tmp0 +", "+CHECK: tl.store({{.*}}, [[SUM]],", "-CHECK: [[SUM]]"],
    "a variable in its own directive": ["+CHECK: tmp[[I:[1-9]]] = tl.load(in_ptr[[I]]", "+CHECK-NEXT: + tmp[[I]]"],
    "the longest alternative": ["+CHECK: [[V:x|xnumel]]{{.*}} = 1024", "-CHECK: [[V]]"],
    "numbers": ["+CHECK: xnumel = [[#N:]]", "+CHECK: (([[#mul(N,2)]], )", "-CHECK: float[[#N-1]]"],
    "an undefined variable fails a not": ["-CHECK-NOT: [[MISSING]]", "-CHECK-NOT: [[#MISSING]]"],
    "a variable keeps its format": ["+CHECK-NOT: never [[#%x,N:]]", "-CHECK: = [[#N:]]", "-CHECK: [[N:.]]"],
    "one changed line": ["+CHECK: tmp0 =", "-CHECK-NEXT: tmp9", "+CHECK-NEXT: tmp2 =", "-CHECK-NEXT: graph 1"],
    "one added line": ["+CHECK: xnumel =", "-CHECK-NEXT: tmp1 =", "+CHECK-SAME: in_ptr1", "+CHECK-NEXT: tmp2 ="],
    "a not outlives a failure": ["-CHECK-NOT: tl.load", "-CHECK: nothing", "+CHECK: tl.store"],
    "a missing label": ["-CHECK-LABEL: inference", "+CHECK-NEXT: tl.load", "+CHECK-LABEL: backward", "+CHECK: buf0"],
}


@pytest.mark.parametrize("marked", EXAMPLES.values(), ids=EXAMPLES)
def test_example(marked):
    found = results(*(line[1:] for line in marked))
    assert ["-+"[result.passed] + result.directive.text for result in found] == marked


def test_line_endings_make_no_difference():
    assert results("CHECK: 1024{{$}}", listing=LISTING.replace("\n", "\r\n"))[0].passed


def test_a_miss_shows_the_region_and_the_nearest_line():
    assert detail("CHECK: xnumel =", "CHECK: tl.store(out_ptr1 + (x0)") == dedent("""\
        No match in listing lines 3-11.
        Directive: CHECK: tl.store(out_ptr1 + (x0)
        Searched listing lines 3-11, after `xnumel =`:
             3 |     xnumel = 1024
             4 |     tmp0 = tl.load(in_ptr0 + (x0), xmask)
             5 |     tmp1 = tl.load(in_ptr1 + (x0), xmask)
             6 |     tmp2 = tmp0 + tmp1
           ...
            10 |     buf0 = empty_strided_cuda((2048, ), (1, ), torch.float32)
            11 |     return [[buf0]]
        Nearest miss:
             7 |     tl.store(out_ptr0 + (x0), tmp2, xmask)""")


@pytest.mark.parametrize(
    ("lines", "summary", "ending"),
    [
        (["CHECK-NOT: float32"], "Forbidden match on listing line 10.", "torch.float32)"),
        (["CHECK-COUNT-3: tl.load"], "Found 2 of 3 matches in listing lines 1-11.", ""),
        (["CHECK-COUNT-EXACTLY-1: tl.load"], "A match beyond the 1 expected on listing line 5.", "ptr1 + (x0), xmask)"),
        (["CHECK: tmp0", "CHECK-NEXT: tmp2"], "Expected on listing line 5, but the first match is on line 6.", "tmp1"),
        (["CHECK: buf0", "CHECK: 1024"], "No match in", "before the region:\n     3 |     xnumel = 1024"),
        (["CHECK-DAG: 1024", "CHECK-DAG: 1024"], "No match in", "another -DAG took:\n     3 |     xnumel = 1024"),
        (["CHECK: @@@@"], "No match in", "no line there is alike."),
        (["CHECK-REGEX: torch.float(16|64)"], "No match in", "torch.float32)"),
        (["CHECK: no [[X:.]]", "CHECK: [[X]]"], "The variable X is not defined, because the directive on line 1", ""),
    ],
)
def test_a_failure_says_what_happened(lines, summary, ending):
    assert detail(*lines).startswith(summary)
    assert detail(*lines).endswith(ending)


def test_a_detail_is_short_and_shows_the_middle_of_a_long_line():
    filler = ("x" * 5000 + "\n") * 100
    text = detail("CHECK-NOT: float64", listing=f"{filler}{'y' * 900} tl.float64 {'y' * 900}\n{filler}")
    assert "tl.float64" in text.splitlines()[-1]
    assert len(text) < 2000


def test_next_fails_in_a_case_that_lacks_its_anchor():
    directives = parse([SourceComment(1, "CUDA: graph 0"), SourceComment(2, "CHECK-NEXT: def")], {"CUDA"})
    assert run(directives[1:], LISTING)[0].detail.startswith("No directive of this case comes before it.")


@pytest.mark.parametrize("line", ["CHECK: {{(a|aa)+$}}", "CHECK-NOT: {{(a|aa)+$}}", "CHECK-REGEX: (a|aa)+$"])
def test_a_runaway_regex_fails_on_any_thread(line, monkeypatch):
    monkeypatch.setattr(search, "TIME_LIMIT", 0.05)
    with ThreadPoolExecutor(1) as pool:
        slow, after = pool.submit(results, line, "CHECK: b", listing="a" * 99 + "!b").result()
    assert slow.detail.startswith("The regex took over 0.05 s")
    assert after.passed
