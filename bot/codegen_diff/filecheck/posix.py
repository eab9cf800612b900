"""Rewrite POSIX extended regular expressions, as LLVM reads them, for the `regex` package."""

import re

from codegen_diff.errors import UsageError, suggest

MAX_REPEAT = 255

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_WORD_EDGES = {"[[:<:]]": r"\b(?=\w)", "[[:>:]]": r"\b(?<=\w)"}
_FOR_PERL_ESCAPE = {
    "d": "[0-9]",
    "D": "[^0-9]",
    "w": "[[:alnum:]_]",
    "W": "[^[:alnum:]_]",
    "s": "[[:space:]]",
    "S": "[^[:space:]]",
    "n": "[[:space:]]",
    "t": "a space",
    "b": "[[:<:]] or [[:>:]]",
}
_TOKEN = re.compile(
    r"""(?P<edge>\[\[:[<>]:\]\])
      | (?P<set>\[(?P<negated>\^|(?!\^))(?P<members>(?:\]|(?!\]))(?:\[:\w*:\]|\[(?![:.=])|[^\[\]])*)\])
      | (?P<repeat>[*+?]|\{(?P<least>[0-9]+)(?:,(?P<most>[0-9]*))?\})
      | (?P<unclosed>\[|\{[0-9]|\\\Z)
      | \\(?P<escaped>.)
      | .""",
    re.VERBOSE | re.DOTALL,
)
_MEMBER = re.compile(r"\[:(?P<name>\w*):\]|(?P<low>.)(?:-(?P<high>.))?", re.DOTALL)


def translate(source: str) -> tuple[str, ...]:
    """Return the expression as terms with no capturing group. They need the flags ASCII, MULTILINE and POSIX."""
    out: list[str] = []
    depth = 0
    repeatable = False
    for token in _TOKEN.finditer(source):
        text, last = token[0], out[-1] if out else ""
        if token["unclosed"]:
            raise _invalid(
                source,
                f"nothing completes its `{text}`",
                "Close it or escape it. A repeat at the end of `{{...}}` needs parentheses: `{{(a{2})}}`.",
            )
        if token["repeat"]:
            if not repeatable:
                raise _invalid(source, f"`{text}` has nothing to repeat", "Escape it. POSIX has no `*?` and no `(?`.")
            out.append(_repeat(source, token))
        elif (text == "|" and last in ("", "|", "(?:")) or (text == ")" and last == "|"):
            raise _invalid(source, "one side of a `|` is empty", r"Write `(a)?` for a choice, or `\|` for a bar.")
        elif text == ")" and not depth:
            raise _invalid(source, "a `)` closes nothing", r"Write `\)` for a parenthesis.")
        else:
            depth += (text == "(") - (text == ")")
            out.append(_atom(source, token))
        repeatable = not token["repeat"] and text not in ("(", "|", "^")
    if depth:
        raise _invalid(source, "a `(` is never closed", r"Write `\(` for a parenthesis.")
    if not out or out[-1] == "|":
        raise _invalid(source, "it is empty or ends in `|`", "Write `.*` to match anything.")
    return _terms(out)


def _terms(tokens: list[str]) -> tuple[str, ...]:
    """Split at the outermost level, looking through parentheses that hold no choice and are not repeated."""
    levels: list[list[list[str]]] = [[]]
    for token in ["(?:", *tokens, ")"]:
        if token == "(?:":
            levels.append([])
        elif token == ")":
            inner = [term for item in levels.pop() for term in item]
            levels[-1].append([f"(?:{''.join(inner)})"] if "|" in inner else inner)
        elif token[0] in "*+?{":
            levels[-1][-1] = [f"(?:{''.join(levels[-1][-1])}){token}"]
        else:
            levels[-1].append([token])
    return tuple(levels[0][0])


def _atom(source: str, token: re.Match[str]) -> str:
    text = token[0]
    if token["edge"]:
        return _WORD_EDGES[text]
    if token["set"]:
        return _set(source, token["members"], negated=bool(token["negated"]))
    if escaped := token["escaped"]:
        if escaped.isalnum():
            raise _perl_escape(source, escaped)
        return re.escape(escaped)
    return "(?:" if text == "(" else text if text in ".|)^$" else re.escape(text)


def _repeat(source: str, token: re.Match[str]) -> str:
    bounds = [int(bound) for bound in (token["least"], token["most"]) if bound]
    if bounds != sorted(bounds) or max(bounds, default=0) > MAX_REPEAT:
        raise _invalid(source, f"`{token[0]}` is out of range", f"Give rising bounds of at most {MAX_REPEAT}.")
    return token[0]


def _set(source: str, members: str, *, negated: bool) -> str:
    if perl := re.search(r"(?<!\\)\\([dDwWsSnt])", members):
        raise _perl_escape(source, perl[1])
    out = []
    for member in _MEMBER.finditer(members):
        name, low, high = member.groups()
        if name is not None:
            if name not in _CLASSES:
                raise _invalid(source, f"there is no class `[:{name}:]`", suggest(name, _CLASSES))
            out.append(_CLASSES[name])
        elif (high and high < low) or (low == "-" and 0 < member.start() < len(members) - 1):
            raise _invalid(source, f"`[{members}]` has a bad range", "Put a plain `-` first or last.")
        else:
            out.append(re.escape(low) + (f"-{re.escape(high)}" if high else ""))
    # As with `.`, a negated set stays on its line.
    return ("[^\\n" if negated else "[") + "".join(out) + "]"


def _perl_escape(source: str, letter: str) -> UsageError:
    # LLVM reads `\d` as the letter d, so that a -NOT which holds it can never fail.
    instead = _FOR_PERL_ESCAPE.get(letter, "[[NAME:...]] and [[NAME]]" if letter.isdigit() else f"a plain {letter}")
    return _invalid(source, f"POSIX has no `\\{letter}`", f"Use {instead}, or a -REGEX directive.")


def _invalid(source: str, why: str, fix: str) -> UsageError:
    return UsageError(f"The regex `{source}` is invalid: {why}.", fix)
