"""The sentences about a whole report that every renderer shows."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from codegen_diff import gate
from codegen_diff.records.cases import BUILT_IN
from codegen_diff.render import compiler, gists, ranking
from codegen_diff.render.rows import CostRow, grouped, shown_cases
from codegen_diff.render.text import NAME, InlineCode, Phrase, brief, code, joined, prose, transition
from codegen_diff.report import reach
from codegen_diff.report.schema import CaseResult, Condition, Report, SideInfo, Tuning
from codegen_diff.words import contrasted, count, focused

LABEL = "codegen-accepted"
_STEPS: dict[Condition, str] = {
    "broken": "fix what broke",
    "checks": "fix the code, or update the failing assertions if the change is intended",
    "skipped": "make the skipped cases run",
    "incomplete": "mend what could not be compared",
    "unreached": "add a case that runs the changed lines",
}
_MOST_PLACES = 3
_GAPS = ("newly skipped", "newly flaky", "still broken", "flaky", "skipped", "not compiled", "diffed only as text")
_ISAS = {"avx2": "AVX2", "avx512": "AVX-512"}


def headline(report: Report) -> str:
    """State the verdict in one line of ASCII, with none of the users' text."""
    cases = report.cases
    statuses = Counter(case.status for case in cases)
    failing = {(check.file, check.line, check.text) for case in cases for check in case.checks if gate.blocks(check)}
    others = list(filter(gate.has_another_result, cases))
    changed, worse = len(others), sum(map(gate.MEETS["worse"], others))
    slower = sum(map(gate.MEETS["worse"], cases)) - worse
    total = count(len(cases), "case")
    parts = []
    if broken := statuses["broken"]:
        parts.append(f"{broken:,} of {total} broken" if broken == changed else f"{count(broken, 'case')} broken")
    if failing:
        parts.append(count(len(failing), "assertion newly fails", "assertions newly fail"))
    if changed and changed == statuses["added"]:
        parts.append(f"{changed:,} of {total} added")
    elif changed > broken:
        better = sum(map(ranking.is_better, others))
        way = f", {worse:,} for the worse" if worse else f", {better:,} for the better" if better else ""
        parts.append(f"{changed:,} of {total} changed{way}")
    elif not changed:
        same = "the same code" if gate.meets(report, "changed") or slower else "no change"
        compared = _unchanged(report)
        parts.append(f"{same} in {count(compared, 'case')}" if compared else "no case was compared")
    if slower:
        parts.append(count(slower, "case compiles more slowly", "cases compile more slowly"))
    reached, lines = reach.tally(report)
    if lines and (not changed or "unreached" in report.failed_on):
        parts.append(f"{reached:,} of {count(lines, 'changed line')} reached")
    if weakened := sum(gate.is_weakened(case) for case in cases if case.head):
        parts.append(f"weaker checks in {count(weakened, 'case')}")
    if report.weakened:
        parts.append("the settings weaken the gate")
    if report.untested:
        parts.append("part of the change was not tested")
    gaps = Counter(map(_gap, cases))
    return "; ".join(filter(None, [*parts, ", ".join(f"{gaps[gap]:,} {gap}" for gap in _GAPS if gaps[gap])]))


def _unchanged(report: Report) -> int:
    return sum(case.status == "unchanged" and not gate.is_never_compiled(case) for case in report.cases)


def _gap(case: CaseResult) -> str:
    """Name a case as `_GAPS` does, if it was not compared in full."""
    if case.status in ("flaky", "skipped") and (gate.is_newly_flaky(case) or gate.is_newly_skipped(case)):
        return f"newly {case.status}"
    if gate.is_never_compiled(case):
        return "not compiled"
    return "diffed only as text" if gate.is_text_only(case) else case.status.replace("-", " ")


def next_step(report: Report) -> Phrase:
    if report.verdict == "failed":
        steps = [step for condition, step in _STEPS.items() if condition in report.failed_on]
        if "checks" in report.failed_on and any(map(_fails_built_in, report.cases)):
            steps[steps.index(_STEPS["checks"])] += ", as `codegen-diff check --builtin --update` does"
        gated = [condition for condition in gate.ACCEPTABLE if condition in report.failed_on]
        if steps:
            also = (" The gate also blocks on ", InlineCode(gated[-1]), ".") if gated else ()
            return (*prose(f"To pass, {'; '.join(steps)}.", 500), *also)
        if gated:
            accept = ". If this is intended, a maintainer can accept it with the "
            return ("The gate blocks on ", InlineCode(gated[-1]), accept, InlineCode(LABEL), " label.")
        return ("The gate failed.",)
    if report.verdict == "incomplete":
        return ("Nothing blocks, but not everything could be compared.",)
    if report.verdict == "changed":
        but = ", but not everything could be compared" if gate.meets(report, "incomplete") else ""
        if gate.meets(report, "worse"):
            return (f"Nothing blocks{but}. Check that what got worse is intended.",)
        return (f"Nothing blocks{but or ', and nothing was found to be worse'}. Check that the change is intended.",)
    return ()


def _fails_built_in(case: CaseResult) -> bool:
    return case.id.startswith(BUILT_IN) and gate.MEETS["checks"](case)


def context(report: Report) -> Phrase:
    """Say what was compared, with what, for which devices."""
    base, head = report.base, report.head
    parts: list[Phrase] = [(*commit(base), " → ", *commit(head))]
    devices = {case.device for case in report.cases if case.status != "skipped"}
    backends = {case.backend for case in report.cases if case.status != "skipped"}
    used = {"torch", *backends, *(["triton"] if "cuda" in devices else [])}
    for name in list({**head.versions, **base.versions})[:12]:
        old, new = base.versions.get(name), head.versions.get(name)
        if old != new or name in used:
            parts.append((f"{brief(name, 30)} {_transition(old, new)}",))
    targets = []
    if "cpu" in devices:
        isas = [_ISAS.get(isa, isa) if (isa := side.settings.get("cpu-isa")) else None for side in (base, head)]
        targets.append(f"CPU ({_transition(*isas)})" if any(isas) else "CPU")
    if on_cards := card(report):
        targets.append(on_cards)
    if targets:
        parts.append((", ".join(targets),))
    shown = {"cpu-isa": "cpu" in devices, "gpu": bool(on_cards)}
    for name in list({**head.settings, **base.settings})[:12]:
        old, new = base.settings.get(name), head.settings.get(name)
        if old != new and not shown.get(name):
            parts.append((f"{brief(name, 30)} ", *transition(old or "none", new or "none", 50)))
        elif name == "overlay" and new:
            parts.append(("overlay ", code(new, 50)))
    same = _unchanged(report)
    if same and any(map(gate.has_another_result, report.cases)):
        parts.append((f"{same:,} unchanged",))
    return joined([*parts, *_verified(report)], " · ")


def card(report: Report) -> str:
    """Name the cards that the cases were compiled for, such as `virtual H100`, or return nothing if none was."""
    cases = [case for case in report.cases if case.status != "skipped" and (case.card or case.device == "cuda")]
    given = report.base.settings.get("gpu"), report.head.settings.get("gpu")
    if cases and any(given):
        return _transition(*given, width=100)
    named = ", ".join(dict.fromkeys(case.card.upper() for case in cases if case.card))
    return f"virtual {brief(named, 100)}" if named else "CUDA" * bool(cases)


def _verified(report: Report) -> list[Phrase]:
    """Count the verified cases by whether their results were checked."""
    heads = [case.head for case in report.cases if case.head]
    ran = Counter(
        case.test_code is None
        for case in report.cases
        if case.head and case.head.verified == "ran" and case.head.verified_on
    )
    counts = {
        "verified against eager": sum(head.verified == "matched" for head in heads),
        "with results compared with base's": ran[True],
        "checked by the test's own assertions": ran[False],
        "with results not checked": sum(head.verified in ("ran", "built") and not head.verified_on for head in heads),
    }
    return [(f"{number:,} {what}",) for what, number in counts.items() if number]


def commit(side: SideInfo) -> Phrase:
    if side.commit is None:
        return (code(side.ref, 50),)
    return (code(side.commit[:7]), " with uncommitted edits") if side.dirty else (code(side.commit[:7]),)


def _transition(old: str | None, new: str | None, *, width: int = 40) -> str:
    return " → ".join(brief(value, width) for value in dict.fromkeys(contrasted(old or "none", new or "none", width)))


def costs_left_out(rows: Sequence[CostRow]) -> str:
    """Count the cases of rows for which there is no room, as in `7 more cases (5 worse, 1 better)`."""
    effects = Counter(member.effect for row in rows for member in row.members)
    moved = ", ".join(f"{effects[effect]:,} {effect}" for effect in ("worse", "better") if effects[effect])
    return count(effects.total(), "more case") + (f" ({moved})" if moved else "")


def warnings(report: Report) -> list[Phrase]:
    """Say what limits the whole comparison."""
    found = [prose(warning, 400) for warning in dict.fromkeys(report.warnings)]
    if report.part and report.part.shards > 1:
        found.insert(0, (f"This is only shard {report.part.shard} of {report.part.shards}.",))
    return found


def unreached(report: Report, most: int = _MOST_PLACES) -> Phrase:
    """Say which changed lines no case reached, if there are any. The names with the most such lines come first."""
    if not report.unreached:
        return ()
    missed: Counter[tuple[str, str]] = Counter()
    for block in report.changed_lines:
        missed[block.file, block.name] += len(block.lines) - len(block.reached)
    runs = sorted(report.unreached, key=lambda run: -missed[run.file, run.name])
    firsts = {(run.file, run.name): run for run in reversed(runs)}
    places = [(code(run.name), " at ", _place(run.file, run.line)) for run in runs if firsts[run.file, run.name] is run]
    reached, lines = reach.tally(report)
    return (f"No case reached {lines - reached:,} of {count(lines, 'changed line')}: ", *_some(places, most))


def _place(file: str, line: int) -> InlineCode:
    return code(f"{file if len(file) <= NAME else f'…{file[-NAME:]}'}:{line}", 2 * NAME)


def _some(phrases: Sequence[Phrase], most: int = _MOST_PLACES) -> Phrase:
    rest = (f" and {len(phrases) - most:,} more",) if len(phrases) > most else ()
    return (*joined(list(phrases[:most]), ", "), *rest)


def remarks(report: Report) -> list[Phrase]:
    """Return the remarks that belong to no case."""
    found: list[Phrase] = list(filter(None, [compiler.stages(report)]))
    if report.failed_imports:
        modules = grouped(report.failed_imports, lambda each: each.module).items()
        imports = [(code(module), " at ", _place(first.file, first.line)) for module, (first, *_) in modules]
        found.append(("Compared without the optional imports that failed: ", *_some(imports)))
    if report.uncompiled_tests:
        found.append(_uncompiled(report))
    if repeated := len(report.cases) - len(shown_cases(report)):
        found.append((f"Left out: {count(repeated, 'test')} with the same generated code as another test",))
    if report.preamble:
        gist = gists.of(report.preamble.split("\n"))
        found.append(("The preamble of generated code changed, which changes no case: ", *gist))
    return found


def _uncompiled(report: Report) -> Phrase:
    left_out = f"Left out: {count(report.uncompiled_tests, 'test')} that compiled nothing on either side"
    if not (failures := Counter(report.uncompiled_failures)):
        return (left_out,)
    causes = [(code(cause, 2 * NAME),) for cause, _ in failures.most_common()]
    return (f"{left_out}. Of those, {count(failures.total(), 'fails', 'fail')} on both sides, with ", *_some(causes, 2))


def check_tally(report: Report) -> str:
    """Count the assertions, once for each case, as in `1 fails, 212 pass`. Return an empty string if none ran."""
    outcomes = Counter(check.head for case in report.cases for check in case.checks if check.declared != "base")
    counts = count(outcomes["fail"], "fails", "fail"), count(outcomes["pass"], "passes", "pass")
    return ", ".join(text for text in counts if not text.startswith("0"))


def check_outcome(cases: Sequence[CaseResult]) -> str:
    """State the outcome of `check`, as in `1 of 9 assertions failed in 4 cases; 1 case skipped`."""
    statuses = Counter(case.status for case in cases)
    outcomes = Counter(check.head for case in cases for check in case.checks)
    ran = count(len(cases) - statuses["skipped"] - statuses["broken"], "case")
    total = count(outcomes["pass"] + outcomes["fail"], "assertion")
    tally = f"{outcomes['fail']:,} of {total} failed" if outcomes["fail"] else f"{total} passed"
    apart = [f"{count(statuses[status], 'case')} {status}" for status in ("broken", "skipped") if statuses[status]]
    return "; ".join([f"{tally} in {ran}", *apart])


def candidates(tuning: Tuning, most: int = 2) -> Phrase:
    """Say how the candidates of an autotune choice differ."""

    def shown(name: str) -> Phrase:
        others = [other for other in (*tuning.removed, *tuning.added, *tuning.changed) if other != name]
        return (code(focused(name, others, NAME)),)

    parts: list[Phrase] = []
    removed = [name for name in tuning.removed if name not in tuning.unfit]
    fates = {"removed": removed, "added": tuning.added, "changed": tuning.changed, "unfit": list(tuning.unfit)}
    for verb, names in fates.items():
        if len(names) > most:
            parts.append((f"{len(names):,} {verb}",))
        elif names:
            parts.append((f"{verb} ", *joined(list(map(shown, names)), ", ")))
    return joined(parts, "; ")


def timing(tuning: Tuning) -> Phrase:
    """Say which candidate won on each side, and how their times compare."""
    if tuning.base_winner is None and tuning.head_winner is None:
        return ("nothing was timed",)
    winners: list[Phrase] = []
    old, new = contrasted(tuning.base_winner or "", tuning.head_winner or "", NAME)
    for winner, shown, timings in (
        (tuning.base_winner, old, tuning.base_timings),
        (tuning.head_winner, new, tuning.head_timings),
    ):
        took = f" ({timings[winner]:.3g} ms)" if winner in timings else ""
        winners.append(("none",) if winner is None else (code(shown), took))
    ratio = "" if tuning.ratio is None else f": {tuning.ratio:.3g}× the time"
    interval = f" ({tuning.interval[0]:.3g}–{tuning.interval[1]:.3g})" if ratio and tuning.interval else ""
    return (*joined(winners, " → "), ratio + interval)


def command(report: Report) -> str:
    """Return the shell commands that repeat the comparison.

    Only CI names head by its full hash, and that may be a trial merge, which no clone has until it asks for it.
    """
    commits = [side.ref for side in (report.base, report.head) if re.fullmatch("[0-9a-f]{40,64}", side.ref)]
    needs_fetch = report.reproduce and report.head.ref in commits
    fetch = ["git", "fetch", "origin", *dict.fromkeys(commits)] if needs_fetch else []
    return "\n".join(shlex.join(words) for words in (fetch, report.reproduce) if words)
