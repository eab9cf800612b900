"""Tell a mistyped directive from prose.

A directive that is ignored is a false pass, and prose that is refused is a false alarm. So the less the start of a
comment looks like a directive, the more the rest must look like code before it is refused.
"""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches

from codegen_diff import backends
from codegen_diff.errors import UsageError
from codegen_diff.filecheck.directive import COUNTED, Kind
from codegen_diff.records.cases import DEVICES

CHECK = "CHECK"

_KINDS = [kind.value for kind in Kind if kind.value and kind not in COUNTED]
SUFFIX = rf"(?:(?P<kind>{'|'.join(_KINDS)})|(?P<counted>-COUNT-(?:EXACTLY-)?)(?P<count>[0-9]+))?"

_PAIRS = [f"{backend}-{device}" for backend in backends.NAMES for device in DEVICES]
_TARGETS = [name.upper() for name in (*DEVICES, *backends.NAMES, *_PAIRS)]
_LONGEST_NAME = 80
_NOTE = re.compile(r"\W*(?:NOTE|TODO|FIXME|XXX|HACK|NB|COM|RUN)\b")
_NAMED = re.compile(r"(?P<name>[^:\uff1a{]+)(?P<modifier>\{[^:]*)?[:\uff1a](?!:)(?P<rest>.*)", re.DOTALL)
_FIRST_WORD = re.compile(r"(?P<name>[\w.+-]+)(?:\{\w*\})?(?P<rest>.*)", re.DOTALL)
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z]{3,}[,.]?(?!\S)")
_ENGLISH = re.compile(
    r"(?<!\S)(?:the|an|is|are|was|be|to|of|on|it|its|we|that|these|has|have|because|since|should|must|would|only"
    r"|here|below|above|lines|directives?|(?:[a-z]{2,},? ){3}[a-z]{2,})[,.]?(?!\S)",
    re.IGNORECASE,
)
_CODE = re.compile(r"\{\{|\[\[|\w::\w|[A-Za-z]\.[A-Za-z_]{2}|[A-Za-z0-9]_\w|\w\(")
_UPPER_WORD = re.compile(r"(?!(?:WARNING|IMPORTANT|CAUTION|BUG|SEE|WHY|NOQA):)([0-9.]*[A-Z][A-Z0-9_.+-]*): (.+)")
# Word processors put these quotes, dashes and signs in place of ASCII ones.
_TYPOGRAPHIC = re.compile(r"[\u00b4\u00d7\u2010-\u2015\u2018-\u201f\u2032\u2033\u2212\u2217]")
_IF_PROSE = "If it is prose, start it with `NOTE:`."


def is_note(text: str) -> bool:
    return bool(_NOTE.match(text))


def refuse_misspelled(text: str, known: Collection[str]) -> None:
    """Raise if `text`, which is not a valid directive, starts like one."""
    text = re.sub(r"""^[^\w`'"]+""", "", text)
    if text.startswith(("`", "'", '"')):
        return
    named = _NAMED.match(text)
    if named and len(named["name"]) <= _LONGEST_NAME and _is_meant(named["name"].strip(), named["rest"], known):
        raise _misspelled(named["name"], named["modifier"] or "", known)
    word = _FIRST_WORD.match(text)
    if word and not word["rest"].startswith(":") and _lacks_colon(word["name"], word["rest"], known):
        meant = _nearest(word["name"], known)
        raise UsageError(f"`{word['name']}` has no colon after it.", f"Did you mean `{meant}:`? {_IF_PROSE}")


def refuse_mid_comment(text: str, known: Collection[str]) -> None:
    """Raise if an unmistakable directive stands in the middle of `text`, where LLVM would obey it."""
    unquoted = re.sub(r"`[^`]*`|\"[^\"]*\"", "", text)
    for found in re.finditer(rf"(?<![\w'`-])([\w.+-]{{1,{_LONGEST_NAME}}}?){SUFFIX}(?:\{{LITERAL\}})?:", unquoted):
        if found[1] in known and (found[1] == CHECK or found["kind"] or found["count"]):
            raise UsageError(
                f"`{found[0]}` stands in the middle of a comment.",
                "Give the directive a comment of its own. If it is prose, put it in backquotes.",
            )


def refuse_lookalikes(name: str, text: str) -> None:
    """Raise if the text that a -NOT forbids holds a character that only looks like code, so that it never matches."""
    for char in text:
        stands_for_ascii = not char.isascii() and unicodedata.normalize("NFKC", char).isascii()
        if stands_for_ascii or _TYPOGRAPHIC.match(char) or unicodedata.category(char) == "Cc":
            raise UsageError(
                f"`{name}:` holds U+{ord(char):04X} ({unicodedata.name(char, 'a control character')}), "
                "so it would never fail on ordinary code.",
                "Retype it in ASCII. To forbid that very character, put it between `{{` and `}}`.",
            )


def unknown_prefix(text: str, labelled: bool) -> str | None:
    """Return the first word of a comment that is no directive, if it might have been meant as a prefix."""
    found = None if is_note(text) else _UPPER_WORD.fullmatch(text)
    return found[1] if found and (not _is_prose(found[2]) if labelled else _is_code(found[2])) else None


def _is_meant(name: str, rest: str, known: Collection[str]) -> bool:
    """Say whether `name:` was meant as a directive."""
    normalized = _normalize(name)
    one_word = len(name.split()) == 1
    exact = _spellings(name, [*known, *_TARGETS]).get(normalized)
    if exact and not normalized.isdigit():
        if name.isupper() or (exact[1] and one_word):
            return True
        return not _is_prose(rest) if exact[1] or exact[0] == CHECK else _is_code(rest)
    for spelling, (prefix, suffix) in _spellings(name, [*known, *DEVICES]).items():
        if _is_typo(normalized, spelling):
            if name[:3].isupper() and (suffix or prefix == CHECK):
                return True
            likely = (name.isupper() and len(prefix) > 4) or (suffix and "-" in name)
            if (likely and not _is_prose(rest)) or _is_code(rest):
                return True
    if not one_word:
        return name.isupper() and name.split()[0] == CHECK and not _is_prose(rest)
    if name.startswith((f"{CHECK}-", f"{CHECK}_")):
        return True
    if not name.isupper():
        return False
    if _split(name)[1]:  # It is an unknown prefix with a real suffix.
        return True
    if any(name.startswith((f"{prefix}-", f"{prefix}_")) for prefix in (*known, *_TARGETS)):
        return not _is_prose(rest)
    return _is_code(rest) and _stem(name) in map(_stem, known)  # This finds `FLOAT64:` beside only FLOAT32.


def _lacks_colon(name: str, rest: str, known: Collection[str]) -> bool:
    prefix, suffix = _split(name.upper())
    real_prefix = prefix in known or prefix in _TARGETS or _is_typo(prefix, CHECK)
    if name == CHECK or name.startswith(f"{CHECK}-") or (suffix and real_prefix):
        return not _is_prose(rest)
    return name.isupper() and name in known and _is_code(rest)


def _misspelled(name: str, modifier: str, known: Collection[str]) -> UsageError:
    prefix, suffix = _split(name)
    written = f"`{name}{modifier}:`"
    if prefix in _TARGETS and prefix not in known:
        keywords = dict.fromkeys(backends.NAMES, "`backends`") | dict.fromkeys(DEVICES, "`devices`")
        keyword = keywords.get(prefix.lower(), "`backends` and `devices`")
        return UsageError(
            f"{written} would never run: no case of this fixture has the prefix {prefix}.",
            f"Add it to the fixture's {keyword}, or use one of {', '.join(sorted(known))}. {_IF_PROSE}",
        )
    meant = _nearest(name, known) + ("{LITERAL}" if modifier else "")
    cause = f"{written} is not a directive."
    if prefix not in known and (suffix or "-" not in name) and name.isupper():
        cause += f" This fixture's prefixes are {', '.join(sorted(known))}."
    return UsageError(cause, f"Did you mean `{meant}:`? {_IF_PROSE}")


def _nearest(name: str, known: Collection[str]) -> str:
    # `CHECK-CUDA:` is how LLVM's own tests name a prefix.
    short = name.removeprefix(f"{CHECK}-")
    if _split(short)[0] in known:
        return short
    prefix, suffix = _split(name)
    if (swapped := "-".join(reversed(prefix.split("-", 1)))) in known:
        return swapped + suffix
    spellings = _spellings(name, known)
    return "".join(spellings[get_close_matches(_normalize(name), spellings, n=1, cutoff=0)[0]])


def _spellings(name: str, prefixes: Collection[str]) -> dict[str, tuple[str, str]]:
    """Return each prefix and suffix that `name` might stand for, by their normalized spelling."""
    digits = re.search(r"(?<![0-9])[0-9]+(?=\s*\Z)", name)
    suffixes = ["", *_KINDS, *(kind.value + (digits[0] if digits else "n") for kind in COUNTED)]
    tails = [(_normalize(suffix), suffix) for suffix in suffixes]
    heads = [(_normalize(prefix), prefix.upper()) for prefix in prefixes]
    return {head + tail: (prefix, suffix) for head, prefix in heads for tail, suffix in tails}


def _split(name: str) -> tuple[str, str]:
    found = re.fullmatch(rf"(.*?){SUFFIX}", name, re.DOTALL)
    prefix = found[1] if found else name
    return prefix, name[len(prefix) :]


def _normalize(name: str) -> str:
    return re.sub(r"[\W_]", "", name.upper())


def _stem(name: str) -> str:
    return re.sub("[0-9]+", "0", name)


def _is_typo(typed: str, meant: str) -> bool:
    """Say whether two words differ by one character added, dropped or changed, or by two swapped."""
    if len(meant) < 3 or meant.isdigit() or abs(len(typed) - len(meant)) > 1:
        return False
    while typed and meant and typed[0] == meant[0]:
        typed, meant = typed[1:], meant[1:]
    return typed[1:] in (meant, meant[1:]) or meant in (meant[:1] + typed, typed[1::-1] + typed[2:])


def _is_prose(text: str) -> bool:
    return bool(_ENGLISH.search(text)) and "{{" not in text and "[[" not in text


def _is_code(text: str) -> bool:
    return bool(_CODE.search(text)) and not _PLAIN_WORD.search(text) and not _is_prose(text)
