"""Seeded properties of real generated code: renaming is never a change, and everything else always is."""

import random
import re
from dataclasses import replace
from functools import cache

import pytest

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.diff import diff_listings
from recordings import NAMES, changed_lines, recording, rewritten

FAMILIES = [
    r"(?<=tmp)\d+",
    r"(?<=tmp_acc)\d+",
    r"(?<=\bx)\d+\b",
    r"(?<=in_ptr)\d+",
    r"(?<=out_ptr)\d+",
    r"(?<=\bks)\d+",
    r"(?<=buf)\d+",
    r"(?<=arg)\d+(?=_1)",
    r"(?<=\bs)\d+\b",
    r"(?<=_frozen_param)\d+",
    r"(?<=int_array_)\d+",
    r"(?<=\bvar_)\d+",
]
OPERATORS = {
    " + ": " - ",
    " - ": " + ",
    " * ": " / ",
    " / ": " * ",
    " < ": " <= ",
    " & ": " | ",
    "exp": "log",
    "sin": "cos",
}
# What to find in a line, and what to make of it.
MUTATIONS = {
    "constant or shape": (r"(?<![\w.])\d+(?=L?\b)", lambda match: str(int(match[0]) + 1)),
    "operator": (r" [-+*/<&] |\b(?:exp|sin)\b", lambda match: OPERATORS[match[0]]),
    "operand": (r"(?<== )tmp(\d+)\b", lambda match: f"tmp{int(match[1]) + 1}"),
    "order of operands": (r"\b(tmp\d+)( [-/] )(?!\1\b)(tmp\d+)\b", lambda match: match[3] + match[2] + match[1]),
    "buffer": (r"(?<=[( ])buf(\d+)(?=[,)])", lambda match: f"buf{int(match[1]) + 1}"),
    "order of results": (r"(?<=return \()(buf\d+), (buf\d+)", lambda match: f"{match[2]}, {match[1]}"),
}


@cache
def original(name):
    return parse(recording(name))


def renumbered(capture, rng):
    for family in FAMILIES:
        old = sorted({number for source in capture.sources for number in re.findall(family, source.text)})
        new = dict(zip(old, map(str, rng.sample(range(len(old) + 5), len(old))), strict=True))
        capture = rewritten(capture, lambda text, family=family, new=new: re.sub(family, lambda m: new[m[0]], text))
    return capture


def with_lines(capture, source, lines):
    return replace(capture, sources=[replace(s, text="\n".join(lines)) if s is source else s for s in capture.sources])


@pytest.mark.parametrize("name", NAMES)
def test_any_consistent_renaming_gives_no_diff(name):
    rng = random.Random(name)
    for _ in range(5):
        capture = renumbered(recording(name), rng)
        for kernel in original(name).kernels:
            new = f"{kernel.name.split('_')[0]}_fused_other_{rng.randrange(10**6)}"
            capture = rewritten(capture, lambda text, old=kernel.name, new=new: text.replace(old, new))
        head = parse(capture)
        result = diff_listings(original(name), head)
        assert head.text != original(name).text
        assert (result.text, result.changed, head.notes) == ("", False, [])


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_any_real_change_gives_a_diff_even_under_renaming(mutation):
    pattern, change = MUTATIONS[mutation]
    rng = random.Random(mutation)
    tried = 0
    for name in NAMES:
        capture = recording(name)
        shown = {line.strip() for line in original(name).text.split("\n")}
        sites = [
            (source, row, match)
            for source in capture.sources
            for row, line in enumerate(source.text.split("\n"))
            # Positions among the inputs and constants are the compiler's own numbering.
            if line.strip() in shown and not re.search(r"inputs\[|constants_->at", line)
            for match in re.finditer(pattern, re.split(r"  # | // ", line)[0])
        ]
        for source, row, match in rng.sample(sites, min(4, len(sites))):
            lines = source.text.split("\n")
            lines[row] = lines[row][: match.start()] + change(match) + lines[row][match.end() :]
            head = parse(renumbered(with_lines(capture, source, lines), rng))
            result = diff_listings(original(name), head)
            assert (result.changed, head.notes) == (True, []), (name, lines[row])
            assert changed_lines(result), (name, lines[row])
            tried += 1
    assert tried >= 8


@pytest.mark.parametrize("name", NAMES)
def test_a_new_statement_is_never_dropped(name):
    rng = random.Random(name)
    capture = recording(name)
    for _ in range(12):
        source = rng.choice(capture.sources)
        lines = source.text.split("\n")
        row = rng.randrange(lines.index("def get_args():") if "def get_args():" in lines else len(lines))
        indent = re.match(r" *", lines[row])[0]
        lines.insert(row, f"{indent}smuggled();")
        result = diff_listings(original(name), parse(with_lines(capture, source, lines)))
        assert "smuggled" in result.text + "".join(result.preamble), lines[max(0, row - 2) : row + 2]


@pytest.mark.parametrize("name", NAMES)
def test_damaged_code_raises_nothing(name):
    rng = random.Random(name)
    junk = [*"()[]{}'\"\\#,:=\n\0\r\x1f", "'''", '"""', "/*", "é", "\ud800", "\ndef ", "9" * 5000, ""]

    def damage(text):
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(junk) + text[at + rng.choice([0, 0, 1, 5, 80, 10**6]) :]
        return text

    for _ in range(15):
        head = parse(rewritten(recording(name), damage))
        result = diff_listings(original(name), head)
        assert result.changed == bool(result.text)
        assert not diff_listings(head, head).changed
