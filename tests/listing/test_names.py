import pytest

from codegen_diff.backends.inductor.parse.symbols import order_expressions
from codegen_diff.listing.code import resolve
from codegen_diff.listing.tokens import strip_paths


def same(language, a, b):
    return resolve(a.split("\n"), language).digest == resolve(b.split("\n"), language).digest


@pytest.mark.parametrize(
    ("language", "a", "b"),
    [
        ("cpp", "{ auto a = f(); g(a); } { auto a = h(); g(a); }", "{ auto a = f(); g(a); } { auto b = h(); g(b); }"),
        ("cpp", "void f(const float* p, V<float> v) { g(p, v); }", "void f(const float* q, V<float> w) { g(q, w); }"),
        ("cpp", 'auto t1 = 1; check(t1, "bad t1");', 'auto t7 = 1; check(t7, "bad t7");'),
        ("python", "if c:\n  a = 1\n  f(a)\nelse:\n  a = 2\n  f(a)", "if c:\n  a = 1\n  f(a)\nelse:\n  b = 2\n  f(b)"),
        ("python", "for i in r:\n  a, b = f(i)\ng(a, b)", "for j in r:\n  b, a = f(j)\ng(b,a)"),
    ],
)
def test_renaming_within_a_scope_is_no_change(language, a, b):
    assert same(language, a, b)


@pytest.mark.parametrize(
    ("language", "a", "b"),
    [
        ("cpp", "auto a = x > sin(y);", "auto a = x > cos(y);"),
        ("cpp", "auto a = f(x * y);", "auto a = f(x * z);"),
        ("cpp", "return sin(x);", "return cos(x);"),
        ("cpp", "#pragma omp parallel num_threads(8)", "#pragma omp parallel collapse(8)"),
        ("cpp", "struct S { int a; int b; }; f(s.a);", "struct S { int b; int a; }; f(s.a);"),
        ("cpp", "int a = 1; { int b = 2; f(a); }", "int a = 1; { int a = 2; f(a); }"),
        ("python", "a = 1\nf(a=a)", "b = 1\nf(b=b)"),
        ("python", "a = 1\nf(x.a)", "b = 1\nf(x.b)"),
        ("python", "a[i] = 1", "a[j] = 1"),
        ("python", "if c:\n  a = 1\nelse:\n  a = 2\nf(a)", "if c:\n  a = 1\nelse:\n  b = 2\nf(a)"),
        ("python", "for i in r:\n  f(i)\n  g()", "for i in r:\n  f(i)\ng()"),
        ("python", "f('a b')", "f('a  b')"),
    ],
)
def test_other_names_count(language, a, b):
    assert not same(language, a, b)


@pytest.mark.parametrize(
    ("line", "ordered"),
    [
        ("f((s2*s1, 4*s2 + 4*s1))", "f((s1*s2, 4*s1 + 4*s2))"),
        ("p + (x0 + s2*s1*x1)", "p + (x0 + s1*s2*x1)"),
        ("n = max(s2, s1)", "n = max(s1, s2)"),
        ("f(s2, s1)", None),
        ("n = s2 - s1", None),
        ("n = 8 // s2*s1", None),
        ("n = s2*s1**2", None),
        ("n = s2 < s1", None),
    ],
)
def test_only_sums_and_products_are_reordered(line, ordered):
    assert order_expressions(line, {"s1": 0, "s2": 1}) == (ordered or line)


@pytest.mark.parametrize(
    ("text", "stripped"),
    [
        ('f("bad at /home/me/my lib/a.py:12")', 'f("bad at <path>")'),
        ("""f('File "/a/b.py", line 7')""", """f('File "<path>"')"""),
        ('load("/cache/ab/cd.cubin", 4)', 'load("<path>", 4)'),
        ('load("<tmp>/inductor/ab/cd.cubin", 4)', 'load("<path>", 4)'),
        ('check(x, "<function f.<locals>.g at 0x7f989478db20>")', 'check(x, "<function f.<locals>.g>")'),
        ("y = a/b/c.so", None),
    ],
)
def test_paths(text, stripped):
    assert strip_paths(text) == (stripped or text)
