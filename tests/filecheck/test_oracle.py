"""Seeded, generated cases must get the verdict that LLVM's FileCheck gives. FILECHECK_CASES sets how many."""

import os
import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

from codegen_diff.filecheck import DirectiveError, parse, run
from codegen_diff.records.cases import SourceComment

CASES = int(os.environ.get("FILECHECK_CASES", "400"))
WORDS = "a ab abc b tmp0 tmp1 tmp12 x0 tl.load( ) = + * [0] int int64 Buf {} 0 1 2 4 8 16 -4 007 0x1f FF".split()  # noqa: SIM905
REGEXES = r"""
    .* .+ [a-z]+ [0-9]+ tmp[0-9]* a|ab|abc int|int64 (a|b)+ [[:alpha:]]+ [[:alnum:]_.]+ [[:space:]]+ [[:digit:]]
    [^a]* [^[:space:]]+ ^ $ ^.*$ a?(ab)? (.{2,3}) ([a-z]{3}) \( \[0\] []0[]+ [[:punct:]]+ [[:<:]]a b[[:>:]]
    [+*-] (^a|b$)
""".split()  # noqa: SIM905
KINDS = ["", "", "", "-NEXT", "-SAME", "-NOT", "-DAG", "-DAG", "-LABEL", "-EMPTY", "-COUNT-2", "-COUNT-EXACTLY-1"]
EXPRESSIONS = "N N+1 N-1 N+M mul(N,2) div(N,-2) max(N,M) min(N,4) sub(N,(M-1)) ==N 0x10 010 N+-4".split()  # noqa: SIM905
FORMATS = ["", "", "", "", "%u,", "%d,", "%x,", "%X,", "%#x,", "%.3u,", "%.2,"]


@pytest.fixture(scope="module")
def llvm(tmp_path_factory):
    names = [os.environ.get("FILECHECK"), "FileCheck-19", "/usr/lib/llvm-19/bin/FileCheck", "FileCheck"]
    program = next(filter(None, map(shutil.which, filter(None, names))), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("LLVM's FileCheck was not found: install llvm-19-tools, or set FILECHECK")
    checks = tmp_path_factory.mktemp("oracle") / "checks"

    def verdict(lines, listing):
        checks.write_text("".join(f"{line}\n" for line in without_exactly(lines)))
        command = [program, checks, "--allow-empty", "--dump-input=never"]
        done = subprocess.run(command, input=listing.encode(), capture_output=True, timeout=60, check=False)
        return {0: "pass", 1: "fail", 2: "invalid"}.get(done.returncode, "crash")

    return verdict


def without_exactly(lines):
    """torch defines -COUNT-EXACTLY-n as -COUNT-n and then -NOT."""
    for line in lines:
        yield line.replace("-EXACTLY", "")
        if "-EXACTLY" in line:
            yield line.replace("-COUNT-EXACTLY-1", "-NOT")


def ours(lines, listing):
    try:
        directives = parse([SourceComment(number, line) for number, line in enumerate(lines, 1)], {"CHECK"})
    except DirectiveError:
        return "invalid"
    results = run(directives, listing)
    assert len(results) == len(lines)
    assert all(result.passed == (result.detail is None) for result in results)
    return "pass" if all(result.passed for result in results) else "fail"


def blank(rng):
    return rng.choice([" ", " ", " ", "  ", "\t", " \t "])


def piece(rng, word):
    """Something that may well match `word`."""
    roll = rng.random()
    if roll < 0.6:
        return word
    if roll < 0.8:
        return "{{" + rng.choice([".*", "[^ ]+", rng.choice(REGEXES)]) + "}}"
    if word[-1].isdigit() and roll < 0.95:
        body = rng.choice(["", "N:", "N:", "M:", "M:N+1", rng.choice(EXPRESSIONS)])
        return f"{word.rstrip('0123456789')}[[#{rng.choice(FORMATS)}{body}]]"
    # LLVM cannot refer back to a capture that holds an anchor.
    unanchored = [regex for regex in REGEXES if not re.search(r"(?<!\[)\^|[$<>]", regex)]
    return rng.choice(["[[X:[^ ]+]]", f"[[X:{rng.choice(unanchored)}]]", "[[X]]", "[[Y:.+]]"])


def directive(rng, rows, row):
    """A directive written for the listing at about `row`, and the row that it leaves off at."""
    kind = rng.choice(KINDS)
    if kind == "-EMPTY":
        return "CHECK-EMPTY:", row + 1
    row += {"-SAME": 0, "-NEXT": 1, "-DAG": rng.randint(-1, 2)}.get(kind, rng.randint(0, 2))
    words = (rng.choice(rows) if kind == "-NOT" else rows[min(max(row, 0), len(rows) - 1)]) or [rng.choice(WORDS)]
    start = rng.randrange(len(words))
    pattern = blank(rng).join(piece(rng, word) for word in words[start : start + rng.choice([1, 1, 2, 3])])
    return f"CHECK{kind}{'{LITERAL}' if rng.random() < 0.04 else ''}:{blank(rng)}{pattern}", row


def program(rng):
    """Directives are kept while they pass, so that the verdict hangs on a last one deep in the listing."""
    vocabulary = rng.sample(WORDS, rng.randint(3, 12))
    rows = [rng.choices(vocabulary, k=rng.choice([0, 1, 2, 3, 4, 6])) for _ in range(rng.randint(1, 14))]
    ending = rng.choice(["\n", "\n", "\n", "\r\n"])
    listing = ending.join(rng.choice(["", "", "    "]) + blank(rng).join(row) if row else "" for row in rows)
    listing += rng.choice([ending, ""])
    lines, row = [], 0
    for _ in range(rng.randint(0, 16)):
        line, after = directive(rng, rows, row)
        if ours([*lines, line], listing) == "pass":
            lines, row = [*lines, line], after
    if not lines or rng.random() < 0.7:
        lines.insert(rng.choice([len(lines), rng.randint(0, len(lines))]), directive(rng, rows, row)[0])
    return lines, listing


def numbers(rng):
    """A value is defined and then computed with, in every format."""
    values = [rng.choice([0, 1, 2, 4, 8, 16, 31, -4]) for _ in range(2)]
    first = rng.choice(FORMATS)
    usual = {"%x,": "{:x}", "%X,": "{:X}", "%#x,": "{:#x}", "%.3u,": "{:03}", "%.2,": "{:02}"}.get(first, "{}")
    spell = rng.choice([usual] * 8 + ["{:x}", "{:03}"]).format
    line = " ".join(spell(value) for value in rng.sample(range(-8, 34), 30))
    second = rng.choice([first, first, rng.choice(FORMATS)])
    use = f"[[#{rng.choice(['', rng.choice(FORMATS)])} {rng.choice(EXPRESSIONS)} ]]"
    lines = [f"CHECK: <[[#{first}N:]] [[#{second}M:]]>", f"CHECK-NEXT: {{{{ }}}}{use}{{{{ }}}}"]
    return lines, f"<{spell(values[0])} {spell(values[1])}>\n {line} \n"


def expression(rng):
    atoms = [*"aaabb...", "(a|ab)", "(b|a|ba)", "(ab)", "[ab]", "[^a]", "[a-]", r"\.", "(^a|b)", "(b$|.)"]
    repeats = ["", "", "", "*", "+", "?", "{2}", "{1,2}"]
    tokens = [rng.choice(atoms) + rng.choice(repeats) for _ in range(rng.randint(1, 3))]
    if rng.random() < 0.2:
        tokens.insert(rng.randint(0, len(tokens)), rng.choice([*"*+?|||()^$", "(b|)", "[b-a]", "{2,1}", "{1", "{"]))
    return "".join(tokens)


def regexes(rng):
    """A random expression, valid or not. The second directive depends on where it ended, or on what it captured."""
    text = "".join(rng.choices("aaabbb.", k=rng.randint(2, 6)))
    if rng.random() < 0.5:
        return ["CHECK: {{(" + expression(rng) + ")}}", "CHECK-SAME: {{^.?.?$}}"], f"{text}\n"
    shown = " ".join(f"<{text[:end]}>" for end in range(len(text) + 1) if rng.random() < 0.6)
    rest = "{{(" + expression(rng) + ")?.*}}"
    return [f"CHECK: =[[X:{expression(rng)}]]{rest}", "CHECK: <[[X]]>"], f"={text}\n{shown}\n"


@pytest.mark.parametrize(("generate", "share"), [(program, 0.6), (numbers, 0.2), (regexes, 0.2)])
def test_agrees_with_llvm(llvm, generate, share):
    verdicts, disagreements = Counter(), []
    for seed in range(round(CASES * share)):
        lines, listing = generate(random.Random(seed))
        expected, got = llvm(lines, listing), ours(lines, listing)
        verdicts[expected] += 1
        # What is invalid for only some of a fixture's cases fails when it runs, where LLVM refuses it beforehand.
        if got != expected and (generate is regexes or (expected, got) != ("invalid", "fail")):
            disagreements.append(f"seed {seed}: LLVM {expected}, ours {got}: {lines} on {listing!r}")
    print(generate.__name__, dict(verdicts))
    assert not disagreements, "\n".join(disagreements[:20])
    assert min(verdicts["pass"], verdicts["fail"]) >= verdicts.total() / 10
