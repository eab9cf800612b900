import os
import random

import pytest

from codegen_diff.filecheck import DirectiveError, parse, prefixes, run, vacuous_comments
from codegen_diff.records.cases import SourceComment

KNOWN = prefixes("inductor", "cpu", ["float32", "64", "max-autotune", "None"]) | prefixes("aoti", "cpu", ["0.5", "-1"])


def read(*texts, known=KNOWN):
    return parse([SourceComment(line, text) for line, text in enumerate(texts, 10)], known)


def test_prefixes_of_a_case():
    assert prefixes("jit-fuser", "cuda", []) == {"CHECK", "CUDA", "JIT-FUSER", "JIT-FUSER-CUDA"}


@pytest.mark.parametrize(
    ("label", "prefix"),
    [
        ("float32", "FLOAT32"),
        ("64", "64"),
        ("True", "TRUE"),
        ("2x8", "2X8"),
        ("0.5", "0.5"),
        ("-1", "-1"),
        ("max-autotune", "MAX-AUTOTUNE"),
        ("channels last", "CHANNELS_LAST"),
        ("(2, 8)", "2_8"),
        ("größe", "GRÖSSE"),
        ("note", "NOTE"),
    ],
)
def test_a_label_is_a_prefix(label, prefix):
    known = prefixes("inductor", "cpu", [label])
    assert known - prefixes("inductor", "cpu", []) == {prefix}
    assert [each.prefix for each in read(f" {prefix}: x", f" {prefix}-NOT: y", known=known)] == [prefix, prefix]


def test_the_longest_prefix_wins():
    assert [each.prefix for each in read("AOTI-CPU-NOT: x", "AOTI-NOT: x", "CPU: x")] == ["AOTI-CPU", "AOTI", "CPU"]


@pytest.mark.parametrize(
    "text",
    [
        "CHECK: a # b",
        "\tCHECK: a # b \r",
        "# CHECK: a # b",
        " // CHECK: a # b",
        " type: ignore  # CHECK: a # b",
        "\N{NO-BREAK SPACE}CHECK: a # b",
    ],
)
def test_margins_make_no_difference(text):
    (directive,) = read(text)
    assert [directive] == read(" CHECK: a # b")
    assert (directive.line, directive.prefix, directive.text) == (10, "CHECK", "CHECK: a # b")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "NOTE: tl.load(x)",
        "NOTE: CHECK-NOT: would be wrong here",
        "TODO: add CHECK-NEXT: x",
        "TODO(perf): CPU: slow",
        "COM: CHECK: off for now",
        "noqa: E501",
        "type: ignore[arg-type]",
        "fmt: off",
        "----------------",
        "Check that the kernel is fused: it should be.",
        "Check: the output is contiguous",
        "check the mask",
        "checks: none",
        "Check next time",
        "CHECK lines below pin the fusion",
        "CHECK-DAG because the order varies",
        "`CHECK: sqrt` proves little",
        "A plain `# CHECK: sqrt` proves little",
        "CPU only",
        "CUDA kernels use tl.load",
        "CUDA index_put fallback",
        "CUDA graphs: off",
        "CPU-only: there is no such kernel on a GPU",
        "GPU: needs two cards",
        "On CPU: one loop",
        "cpu: vectorized",
        "cuda: uses tl.dot for the product",
        "Inductor: fuses both",
        "triton.jit: see above",
        "float32: tolerance is tight",
        "64 rows",
        "1: x.sum()",
        "RMS: x / sqrt(mean(x * x))",
        "WARNING: slow",
        "shape: (B, T, C)",
        "https://example.com/page#CHECK",
        "x = torch.randn(4, device='cuda:0')",
    ],
)
def test_prose_is_a_comment(text):
    assert read(text) == []


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("CHECK-NXT: x", "`CHECK-NEXT:`"),
        ("CHEK: x", "`CHECK:`"),
        ("CHCEK: the text", "`CHECK:`"),
        ("CHEK-NOT: x", "`CHECK-NOT:`"),
        ("CHECK_NOT: x", "`CHECK-NOT:`"),
        ("CHECKNOT: x", "`CHECK-NOT:`"),
        ("CHECK NOT: x", "`CHECK-NOT:`"),
        ("CHECK NXT: x", "`CHECK-NEXT:`"),
        ("CHECK\N{EN DASH}NOT: x", "`CHECK-NOT:`"),
        ("CHECK\N{FULLWIDTH COLON} x", "`CHECK:`"),
        ("CHECK-NOT foo", "`CHECK-NOT:`"),
        ("CHECK-NOT at::vec::Vectorized", "`CHECK-NOT:`"),
        ("CHECK-NOT x ? a : b", "`CHECK-NOT:`"),
        ("CHECK-COUNT-2 foo", "`CHECK-COUNT-2:`"),
        ("CHECK-EMPTY", "`CHECK-EMPTY:`"),
        ("CHECK; foo", "`CHECK:`"),
        ("CHEK-NOT foo", "`CHECK-NOT:`"),
        ("CPU at::vec::Vectorized", "`CPU:`"),
        ("CHECK : x", "`CHECK:`"),
        ("check: x", "`CHECK:`"),
        ("check-not: x", "`CHECK-NOT:`"),
        ("check-nxt: x", "`CHECK-NEXT:`"),
        ("Check-Next: x", "`CHECK-NEXT:`"),
        ("cpu: at::vec::Vectorized", "`CPU:`"),
        ("CUP: at::vec::Vectorized", "`CPU:`"),
        ("CPU-NXT: x", "`CPU-NEXT:`"),
        ("INDUCTR: x", "`INDUCTOR:`"),
        ("CHECK-CPU: x", "`CPU:`"),
        ("CPU-AOTI: x", "`AOTI-CPU:`"),
        ("CPU-FLOAT32: x", "not a directive"),
        ("MAX_AUTOTUNE: x", "`MAX-AUTOTUNE:`"),
        ("FLOAT64: tl.float64", "`FLOAT32:`"),
        ("HALF-NOT: x", "prefixes are"),
        ("CHECK-DAG-NOT: x", "not a directive"),
        ("CHECK-COUNT: x", "`CHECK-COUNT-n:`"),
        ("CHECK-COUNT2: x", "`CHECK-COUNT-2:`"),
        ("CHECK-COUNT-0: x", "`CHECK-NOT:`"),
        ("CHECK-COUNT-EXACTLY-0: x", "`CHECK-NOT:`"),
        ("CHECK-COUNT-99999999999: x", "at most"),
        ("CHECK{LITERL}: x", "`CHECK{LITERAL}:`"),
        ("CUDA: x", "`devices`"),
        ("CUDA-NOT: x", "`devices`"),
        ("TRITON: x", "`backends`"),
        ("AOTI-CUDA: x", "no case of this fixture"),
        ("first kernel CHECK-NOT: x", "a comment of its own"),
        ("CHECK:", "no pattern"),
        ("CHECK-NOT: \t\r", "no pattern"),
        ("CHECK-NOT: \N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}", "no pattern"),
        ("CHECK-NOT: \N{LEFT SINGLE QUOTATION MARK}fp64", "U+2018 (LEFT SINGLE QUOTATION MARK)"),
        ("CPU-NOT: a \N{EN DASH} b", "EN DASH"),
        ("CHECK-NOT: \N{LATIN SMALL LIGATURE FL}oat", "LIGATURE FL"),
        ("CHECK-NOT: double\f x", "U+000C"),
        ("CHECK-EMPTY: x", "takes no pattern"),
        ("CHECK: {{a", "{LITERAL}"),
        ("CHECK: x[[0]]", "{LITERAL}"),
        ("CHECK: {{(a}}", "never closed"),
        ("CHECK: {{a{2}}}", "needs parentheses"),
        ("CHECK: {{.*?}}", "nothing to repeat"),
        (r"CHECK-NOT: {{\d+}}", "[0-9]"),
        (r"CHECK-NOT: {{[\w.]+}}", "[[:alnum:]_]"),
        ("CHECK: {{[[:digits:]]}}", "'digit'"),
        ("CHECK: {{((a{255}){255}){255} }}", "too much"),
        ("CHECK-REGEX: a{999999999}", "too much"),
        ("CHECK-REGEX: (a", "invalid"),
        ("CHECK: [[#N*2]]", "mul(N,2)"),
        ("CHECK: [[#mull(N,2)]]", "'mul'"),
        ("CHECK: [[#N:]] [[#N]]", "-SAME"),
        ("CHECK: [[@LINE]]", "@LINE"),
        ("CHECK-LABEL: [[X]]", "variable"),
        ("CHECK: " + "x" * 3000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_with_its_fix(text, advice):
    with pytest.raises(DirectiveError) as caught:
        read("CHECK: fine", f" {text}")
    assert caught.value.line == 11
    assert advice in str(caught.value)


@pytest.mark.parametrize("text", ["CHECK-NEXT: b", "CHECK-SAME: b", "CHECK-EMPTY:"])
def test_a_line_directive_needs_a_match_to_follow(text):
    with pytest.raises(DirectiveError, match="no match to follow"):
        read("CHECK-DAG: a", text)


@pytest.mark.parametrize("space", ["\xa0", "\u2009", "\u202f", "\u3000", " \u200b", "\ufeff ", "\xad \xa0"], ids=ascii)
@pytest.mark.parametrize(
    "text", ["CHECK-NOT:_double", "CHECK-NOT: double_x", "CHECK-NOT: double x;_", "CHECK-NOT: {{double_[a-z]}}"]
)
def test_pasted_white_space_does_not_disarm_a_directive(text, space):
    directives = read(text.replace("_", space))
    listings = ("static float x;", "static double x;", f"static double{space}x;")
    assert [run(directives, listing)[0].passed for listing in listings] == [True, False, False]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["BF16: value 1"], "has the prefix `BF16`"),
        (["HALF: tl.float16"], "has the prefix `HALF`"),
        (["CHECK: {{.*}}"], "can never fail"),
        (["CHECK-REGEX: sin|"], "can never fail"),
        (["CHECK-NOT: double  # noqa: E501"], "`# noqa: E501` is part of its pattern"),
        ([r"CHECK-NOT: tl\.float64"], "is matched as text"),
        (["CHECK-NOT: load.*double"], "`.*` is matched as text"),
        (["CHECK-NOT: double|half"], "is matched as text"),
        (["CHECK-NOT{LITERAL}: a.*b"], None),
        (["CHECK-NOT: {{load.*double}}", "CHECK-NOT: tmp0 | tmp1", "CHECK-NOT: {{\N{EN DASH}}}"], None),
        (["CHECK: {{.*}}", "CHECK-NEXT: {{.*}}", "CHECK-NEXT: x"], None),
        (["CHECK: {{^$}}", "CHECK: [[X:.*]]", "CHECK: {{.+}}"], None),
        (["NOTE: tl.load(x)", "WARNING: slow", "GPU: it is not run on one", "1: x.sum()"], None),
    ],
)
def test_a_comment_that_asserts_less_than_it_seems_to_is_reported(texts, cause):
    comments = [SourceComment(line, text) for line, text in enumerate(texts, 10)]
    said = list(vacuous_comments(comments, read(*texts), labelled=True))
    assert [cause in sentence for sentence in said] == [True] * bool(cause)


FRAGMENTS = [
    *["CHECK", "CPU", "CUDA", "64", "-NOT", "-NEXT", "-COUNT-", "-EXACTLY-", "-REGEX", "{LITERAL}", "@LINE", "0x"],
    *["{{", "}}", "[[", "]]", "[[#", "[[X:", "[[X]]", "[[#N:]]", "[:alpha:]", "%x,", "%.2", "mul(", "==", "(?", "(?i)"],
    *["9" * 5000, "(" * 300, "{2}", "{1,", "(?P<g0>", r"\1", *"XNab019:()[]{}|*+?^$.,\\-_#`' \t\r\n\0é²\ud800"],
]
OPENINGS = [
    "",
    "",
    "CHECK: ",
    "CHECK-NOT: {{",
    "CHECK-DAG: [[#",
    "CHECK-REGEX: ",
    "CHECK-COUNT-2: [[X:",
    "CHECK-COUNT-",
]


def test_any_text_is_read_or_refused():
    rng = random.Random(0)
    outcomes = set()
    for _ in range(10 * int(os.environ.get("FILECHECK_CASES", "400"))):
        middle = "".join(rng.choices(FRAGMENTS, k=rng.randint(0, 6)))
        text = rng.choice(OPENINGS) + middle + rng.choice(["", ": a", "}}", "]]"])
        try:
            directives = read("CHECK: [[#N:]]", text)
        except DirectiveError as error:
            assert (error.line, bool(error.cause), bool(error.fix)) == (11, True, True)
            outcomes.add("refused")
        else:
            results = run(directives, rng.choice(["1 ab\n\n(a) 2\n", "", "0", f"1\r{middle}"]))
            outcomes.add(results[1].passed if results[1:] else "prose")
    assert outcomes == {"refused", "prose", True, False}
