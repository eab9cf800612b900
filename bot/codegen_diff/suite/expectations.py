"""Apply the setting `expectations`, with which a repository replaces assertions of the built-in suite."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from codegen_diff import filecheck
from codegen_diff import settings as settings_file
from codegen_diff.errors import UsageError, suggest
from codegen_diff.listing.metrics import METRICS
from codegen_diff.pool.side import Side
from codegen_diff.records.cases import BUILT_IN, COUNTER_PREFIX, Case, Limit, SourceComment
from codegen_diff.suite.assertions import Assertions, Override, limit_text

_CARD = re.compile(r"(?<=:cpu)/\w+$|(?<=:cuda)/\w+$")
_NUMBER = r"\d[\d_]*"
_LIMIT = re.compile(rf"(?:(?P<low>{_NUMBER})\s*<=\s*)?(?P<metric>[\w.]+)\s*(?P<sign>[<>=])=\s*(?P<bound>{_NUMBER})")


def overridden(assertions: Assertions, side: Side, strict: bool) -> Assertions:
    """Return a case's assertions under a side's expectations. Unless `strict`, a wrong one is passed over."""
    case, expectations = assertions.case, side.settings.expectations
    tables = [name for name in _names(case) if name in expectations]
    if not tables:
        return assertions
    file, lines = settings_file.lines(side.root)
    wanted: dict[str, tuple[str, int]] = {}
    for name in tables:
        line = next((number for number, text in enumerate(lines, 1) if re.search(f"{re.escape(name)}[\"']", text)), 1)
        wanted |= {original.strip(): (text.strip(), line) for original, text in expectations[name].items()}
    try:
        changed = _replaced(assertions, wanted, file)
    except UsageError as error:
        if strict:
            raise UsageError(f"{file} has a wrong expectation for {case.id}. {error.cause}", error.fix) from None
        return assertions
    # A fixture's table may hold directives of its other cases, and the comments have them all.
    known = [*map(limit_text, case.limits), *(comment.text for comment in case.comments)]
    stale = [text for text in wanted if not any(each.rstrip().endswith(text) for each in known)]
    notes = [f"The expectation for `{text}` is unused: the built-in fixture has no such assertion." for text in stale]
    return replace(changed, vacuous=[*changed.vacuous, *notes])


def require_known(side: Side, files: Iterable[str], cases: Iterable[Case]) -> None:
    """Refuse an expectation that names no built-in fixture. `files` are the names of the side's fixture files."""
    built_in = {name for name in files if name.startswith(BUILT_IN)}
    known = {name for case in cases for name in _names(case)[:2]}
    opened = {name.partition("::")[0] for name in known}
    for name in side.settings.expectations if built_in else ():
        file, without_card = name.partition("::")[0], _CARD.sub("", name)
        if file not in built_in or (file in opened and without_card not in known):
            hint = suggest(without_card, known)
            fix = hint if hint.startswith("Did") else "`codegen-diff list --builtin` prints the ids of the cases."
            raise UsageError(f"The setting `expectations` names {name!r}, which is no built-in fixture or case.", fix)


def _fixture(case_id: str) -> str:
    return re.split(r"[\[@]", case_id)[0]


def _names(case: Case) -> list[str]:
    """Return the names that cover a case, the widest first: its fixture's, its id without a card, and with one."""
    if not case.id.startswith(BUILT_IN):
        return []
    without_card = _CARD.sub("", case.id)
    with_card = f"{without_card}/{case.card}" if case.card else case.id
    return list(dict.fromkeys([_fixture(case.id), without_card, with_card]))


def _replaced(assertions: Assertions, wanted: Mapping[str, tuple[str, int]], file: str) -> Assertions:
    case, overrides = assertions.case, {}
    limits = []
    for limit in case.limits:
        text, line = wanted.get(original := limit_text(limit), (None, 0))
        if text is None:
            limits.append(limit)
        elif text:
            limits.append(_limit(text, limit.line))
            overrides[limit_text(limits[-1])] = Override(original, file, line)
    comments = []
    for directive in assertions.directives:
        text, line = wanted.get(directive.text, (directive.text, 0))
        comments += [SourceComment(directive.line, text)] * bool(text)
        overrides |= {text: Override(directive.text, file, line)} if line else {}
    directives = filecheck.parse(comments, filecheck.prefixes(case.backend, case.device, case.labels))
    if unread := {comment.text for comment in comments} - {directive.text for directive in directives}:
        raise UsageError(f"{min(unread)!r} is no directive of this case.", "Start it with `CHECK:`, or leave it empty.")
    return replace(assertions, case=replace(case, limits=limits), directives=directives, overrides=overrides)


def _limit(text: str, line: int) -> Limit:
    found = _LIMIT.fullmatch(text)
    if not found or (found["low"] and found["sign"] != "<"):
        raise UsageError(f"{text!r} is no limit.", "Write one such as `kernels <= 2` or `1 <= graphs <= 2`.")
    metric, low, bound = found["metric"], found["low"], int(found["bound"].replace("_", ""))
    if metric not in METRICS and not metric.startswith(COUNTER_PREFIX):
        raise UsageError(f"There is no metric {metric!r}.", suggest(metric, METRICS))
    lowest = int(low.replace("_", "")) if low else None if found["sign"] == "<" else bound
    return Limit(metric, lowest, None if found["sign"] == ">" else bound, line)
