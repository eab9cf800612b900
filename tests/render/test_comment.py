"""The comment, read through GitHub's own Markdown parser."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from codegen_diff.render import comment, markdown
from codegen_diff.render.text import InlineCode
from codegen_diff.report.schema import Part, SideResult, Tuning
from reports import HOSTILE, case, check, finding, report, saturated, section

SOURCE = "https://host.test/o/r/blob/abc"
# What GitHub acts on after parsing, in text outside code and links.
LIVE = re.compile(r"@\w|#\d|GH-\d|:\w+:|\$|://|www\.|\b[0-9a-f]{7,40}\b")


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.open, self.links, self.rows = [], [], [], []
        self.text = self.prose = ""
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(text, options))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.open += [tag] * (tag != "br")
        self.links += [value for name, value in attributes if name == "href"]
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert tag == "br" or self.open.pop() == tag

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self.open else data
        if {"td", "th"} & set(self.open):
            self.rows[-1][-1] += data


def test_a_typical_comment():
    split = finding("New graph break (`log.info`)", "graph-break", file="mylib/norm.py", line=12)
    checks = [check(head="fail", detail="head has 2"), check("CHECK: sqrt")]
    compared = report(case("rms_norm", "changed", findings=[split], checks=checks), case("softmax"))
    assert comment.render(compared, report_url="https://host.test/run/1") == TYPICAL


TYPICAL = """\
### ❌ codegen-diff: 1 assertion newly fails; 1 of 2 cases changed, 1 for the worse

To pass, fix the code, or update the failing assertions if the change is intended.

|  | What happened | Cases | Caused by |
| --- | --- | --- | --- |
| ❌ | New graph break (`log.info`)<br>↳ ❌ `kernels <= 1` passed on base and now fails: head has 2 | `rms_norm` | \
`mylib/norm.py:12` |

`a1b2c3d` → `e4f5a6b` · torch 2.14.1 · CPU (AVX2) · 1 unchanged

<details><summary>Diffs (1)</summary>

`rms_norm` · `kernel cpp_fused_0`

```diff
@@ -1,1 +1,1 @@
-a = b + c
+a = b * c
```

</details>

<details><summary>Assertions (1 fails, 1 passes)</summary>

❌ `kernels <= 1` in `rms_norm` · `fixtures/norms.py:6`

```text
head has 2
```

</details>

<details><summary>Reproduce locally</summary>

```sh
codegen-diff compare a1b2c3d e4f5a6b
```

</details>

[Full report](https://host.test/run/1)
"""


def test_all_that_limits_a_comparison_is_visible_without_unfolding():
    checks = [
        check("CHECK: old", base="fail", head="fail"),
        check("CHECK: mended", base="fail"),
        check("CHECK: gone", head=None, declared="base"),
        check("CHECK: new", base="fail", head="fail", declared="head"),
    ]
    compared = report(
        case("a", checks=checks, notes=["Diffed as plain text"], head=SideResult(approximate="reads a kernel's value")),
        case("b", "broken", error="Timed out after 60 s\nlog"),
        case("c", "still-broken", error="Segmentation fault"),
        case("d", "skipped", error="needs nvFuser"),
        case("e", "flaky"),
        case("f", "removed"),
        case("g", "changed", changes=[], tunings=[Tuning(operator="mm", shapes="8x8", removed=["BLOCK=64"])]),
        preamble="-import math\n-import os\n+import cmath",
        warnings=["The commit touches native sources."],
        uncompiled_tests=3,
        part=Part(shard=2, shards=4, cases=[]),
    )
    text = comment.render(compared)
    seen = Parsed(re.sub(r"</summary>.*?</details>", "</summary></details>", text, flags=re.DOTALL)).text
    for expected in (
        "Broken: Timed out after 60 s",
        "The new assertion CHECK: new fails",
        "CHECK: old already fails on base",
        "CHECK: mended fails on base, passes on head",
        "Deletes the assertion CHECK: gone",
        "Removed from the suite",
        "Broken on base too: Segmentation fault — c",
        "Flaky",
        "Skipped: needs nvFuser — d",
        "Approximate: reads a kernel's value — a",
        "Diffed as plain text — a",
        "The commit touches native sources.",
        "only shard 2 of 4",
        "3 tests that compiled nothing",
        "preamble of generated code changed, which changes no case: import math → import cmath",
        "nothing was timed",
    ):
        assert expected in seen
    assert text.count("+import cmath") == 1


def test_a_timed_choice_shows_both_winners_and_the_ratio():
    timed = {"base_timings": {"A": 0.02}, "head_timings": {"B": 0.03}, "ratio": 1.5, "interval": (1.41, 1.62)}
    tuning = Tuning(operator="mm", shapes="8x8", removed=["A"], base_winner="A", head_winner="B", **timed)
    rows = Parsed(comment.render(report(case("a", "changed", tunings=[tuning])))).rows
    assert rows[-1] == ["a", "mm 8x8", "removed A", "A (0.02 ms) → B (0.03 ms): 1.5× the time (1.41–1.62)"]


def test_acceptance_lifts_only_worse_and_changed():
    worse = case("a", "changed", findings=[finding()])
    accepted = comment.render(report(worse, fail_on=["worse", "changed"]), accepted_by="octocat")
    assert accepted.startswith("### 🔍")
    assert "`octocat` accepted this diff with the `codegen-accepted` label. Nothing blocks." in accepted
    broken = comment.render(report(worse, case("b", "broken"), fail_on=["worse", "broken"]), accepted_by="octocat")
    assert broken.startswith("### ❌")
    assert "label. To pass, fix what broke.\n" in broken


def test_only_heads_own_files_are_linked():
    files = ["my lib/a(1).py", "../../../other/repo", "/etc/passwd", "<site>/torch/nn.py"]
    found = [finding(file=file, line=3) for file in files]
    compared = report(case("a", "changed", findings=found, checks=[check(head=None, declared="base")]))
    assert Parsed(comment.render(compared, source_url=SOURCE)).links == [f"{SOURCE}/my%20lib/a%281%29.py#L3"]


def upgrade():
    """Everything changed, each case in its own way."""
    kinds = ("fusion", "memory", "layout", "dtype")
    return report(
        *(
            case(
                f"model{n}",
                "broken" if n % 10 == 0 else "changed",
                error=f"Error {n}\n" + "traceback\n" * 200,
                changes=[section([f"+line {n} {i} 漢字" for i in range(100)])],
                findings=[finding(f"finding {n}", kinds[n % 4], ("worse", "better", "neutral")[n % 3])],
                checks=[check(line=n, head="fail", detail="missing\n" * 50)],
                notes=[f"note {n}"],
            )
            for n in range(300)
        )
    )


def test_the_comment_stays_short_when_everything_changed():
    text = comment.render(upgrade())
    assert len(text.encode()) < 15_000
    assert len(Parsed(text).rows) <= 13
    for expected in (
        "27 more errors",
        "294 more findings that make assertions fail",
        "294 more diffs",
        "71 more lines",
    ):
        assert expected in text


@pytest.mark.parametrize("limit", [65_000, 8000, 4000, 2000, 1000, 400, 170])
def test_a_comment_keeps_to_its_limit_and_says_what_it_left_out(limit):
    for compared in (upgrade(), saturated("漢<" * 20_000)):
        text = comment.render(compared, limit=limit, source_url=SOURCE)
        assert len(text.encode()) <= limit
        assert "codegen-diff: " in text
        assert re.search("[Ll]eft out|too long", text)
        assert not Parsed(text).open


@pytest.mark.parametrize("limit", [0, 5, 6, 40])
def test_even_a_limit_too_small_for_the_verdict_holds(limit):
    assert len(comment.render(report(case()), limit=limit).encode()) <= limit


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_changes_no_structure(text):
    def rendered(text):
        return comment.render(saturated(text), source_url=SOURCE, accepted_by=text)

    def blocks(parsed):
        return [tag for tag in parsed.tags if tag not in ("code", "a")]

    source = rendered(text)
    parsed = Parsed(source)
    if text.strip():
        assert blocks(parsed) == blocks(Parsed(rendered("harmless")))
    assert not parsed.open
    assert not LIVE.search(parsed.prose)
    assert all(link.startswith(SOURCE + "/") for link in parsed.links)
    assert source.replace("\n", "").isprintable()


FRAGMENTS = [*"`\\|*_~[]()<>&!#@$:.-= a1é", "``", "www.", "http://", "a@b.co", "&lt;", "<b>", "GH-"]
PIECES = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(PIECES | PIECES.map(InlineCode), max_size=4))
@example([InlineCode("a`"), InlineCode("`b"), "@c"])
@example([InlineCode("a\\|b"), "\\|"])
def test_any_phrase_reads_back_as_it_was(pieces):
    phrase = ("(", *pieces, ")")
    parsed = Parsed(markdown.table(["a", "b"], [[markdown.inline(phrase), "end"]]))
    assert parsed.rows[1] == ["".join(phrase), "end"]
    assert set(parsed.tags) <= {"table", "thead", "tbody", "tr", "th", "td", "code"}
    assert not LIVE.search(parsed.prose)
