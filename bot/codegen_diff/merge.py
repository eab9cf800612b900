"""Join the parts of one comparison: its shards, and the jobs that each took some devices or backends."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from msgspec.structs import astuple, replace

from codegen_diff.errors import UsageError
from codegen_diff.gate import judge, require_a_result
from codegen_diff.records.cases import WHOLE_FILE
from codegen_diff.report import derived, reach
from codegen_diff.report.schema import CaseResult, Part, Report, SideInfo

SELECTORS = ("--device", "--backend")
_SWITCHES = ("--builtin", "--time", "--current-fixtures")
# These flags are judged by what they led to: the list of cases, the settings and the versions.
_JUDGED_BY_EFFECT = (*SELECTORS, "-k", "--gpu", "--verify", "--fail-on", "--base-python", "--head-python", "--time")
_HARDWARE_BUILD = re.compile(r"\+(cpu|cu[0-9]+|rocm[0-9.]+|xpu)$")
RUN_ALL = "Run every shard, device and backend, and join all their reports with `codegen-diff merge`."


def merge(parts: Mapping[str, Report]) -> Report:
    """Return the report that one run over all the cases would have given. The keys name the parts in errors."""
    if not parts:
        raise UsageError("There are no parts to merge.", RUN_ALL)
    parts = dict(sorted(parts.items()))
    _require_alike(parts)
    _require_distinct(parts)
    reports = sorted(parts.values(), key=_used_cuda)  # Only CUDA parts know the right GPU, so they go last.
    require_complete(reports)
    failed_imports = {failed for report in reports for failed in report.failed_imports}
    whole = replace(
        reports[0],
        base=_join_sides([report.base for report in reports]),
        head=_join_sides([report.head for report in reports]),
        cases=_join_cases(reports),
        preamble=_join_preambles([report.preamble for report in reports]),
        warnings=list(dict.fromkeys(warning for report in reports for warning in report.warnings)),
        untested=list(dict.fromkeys(warning for report in reports for warning in report.untested)),
        weakened=list(dict.fromkeys(warning for report in reports for warning in report.weakened)),
        changed_lines=reach.joined(reports),
        failed_imports=sorted(failed_imports, key=astuple),
        uncompiled_tests=sum(report.uncompiled_tests for report in reports),
        uncompiled_failures=dict(sorted(_failures(reports).items())),
        reproduce=_join_commands(reports),
        part=replace(_part(reports[0]), shard=1, shards=1),
    )
    return judge(derived.completed(whole), whole.fail_on)


def _failures(reports: Iterable[Report]) -> Counter[str]:
    return sum((Counter(report.uncompiled_failures) for report in reports), Counter())


def _part(report: Report) -> Part:
    return report.part or Part(shard=1, shards=1, cases=[case.id for case in report.cases])


def _used_cuda(report: Report) -> bool:
    """Tell whether a part is a CUDA job's. A CPU job's tests may use a virtual card too."""
    devices = {flag[-1] for flag in _split_command(report)[1] if flag[0] == "--device"}
    return devices != {"cpu"} and any(case.device == "cuda" for case in report.cases)


def _is_file(case: CaseResult) -> bool:
    """Tell whether `case` stands for a file that does not import. It has no device, so every job reports it."""
    return case.id.endswith(f"::{WHOLE_FILE}")


def _split_command(report: Report) -> tuple[list[str], list[list[str]]]:
    """Return the leading words of the command that made `report`, and then each flag with its value."""
    start: list[str] = []
    flags: list[list[str]] = []
    words = iter(report.reproduce)
    for word in words:
        if not word.startswith("-"):
            start.append(word)
        else:
            flags.append([word] if word in _SWITCHES or "=" in word else [word, next(words, "")])
    return start, flags


def _name(flag: list[str]) -> str:
    return flag[0].partition("=")[0]


def _flag_facts(report: Report) -> dict[str, str]:
    flags = sorted(_split_command(report)[1])

    def joined(chosen: Iterable[list[str]]) -> str:
        return " ".join(word for flag in chosen for word in flag)

    job = joined(flag for flag in flags if _name(flag) in SELECTORS)
    # A report of an earlier release has `verify` only as a flag.
    verify = report.head.settings.get("verify") or next((flag[-1] for flag in flags if flag[0] == "--verify"), "unset")
    return {
        "verify": verify,
        "flags": joined(flag for flag in flags if _name(flag) not in _JUDGED_BY_EFFECT) or "none",
        # A GPU job may time its cases while the CPU jobs do not, but the shards of one job must agree.
        f"--time{job and f' under {job}'}": "it on" if ["--time"] in flags else "it off",
    }


def _facts(report: Report) -> dict[str, str]:
    """Return what two parts must agree on, where both state it."""
    facts = {"codegen-diff's version": report.version, "fail-on": ",".join(report.fail_on) or "never"}
    facts |= _flag_facts(report)
    if report.head.dirty:
        facts["the uncommitted edits"] = _part(report).edits or "unknown ones"
    for name, side in (("base", report.base), ("head", report.head)):
        facts[f"{name}'s commit"] = f"{side.commit}{' with uncommitted edits' if side.dirty else ''}"
        for setting, value in side.settings.items():
            # A CPU job compiles Triton kernels for a virtual GPU, whatever card the GPU job has.
            elsewhere = " outside CUDA cases" if setting == "gpu" and not _used_cuda(report) else ""
            facts[f"{name}'s {setting}{elsewhere}"] = value
        for package, version in side.versions.items():
            # A CPU runner may have `2.14.1+cpu` beside a GPU runner's `2.14.1+cu130`, and another patch of Python.
            release = ".".join(version.split(".")[:2]) if package == "python" else _HARDWARE_BUILD.sub("", version)
            facts[f"{name}'s {package}"] = release
    return facts


def _require_alike(parts: Mapping[str, Report]) -> None:
    fix = "Run every part on the same commits, with the same settings, filter and versions."
    seen: dict[str, tuple[str, str]] = {}
    for name, report in parts.items():
        for fact, value in _facts(report).items():
            other, expected = seen.setdefault(fact, (name, value))
            if value != expected:
                raise UsageError(f"The parts disagree on {fact}: {other} has {expected}, {name} has {value}.", fix)
    first = next(iter(parts))
    listed = set(_part(parts[first]).cases)
    for name, report in parts.items():
        if odd := listed.symmetric_difference(_part(report).cases):
            raise UsageError(f"{first} and {name} disagree on the cases: only one lists {_some(odd)}.", fix)
        if odd := {case.id for case in report.cases} - listed:
            raise UsageError(f"{name} holds cases that the comparison does not list: {_some(odd)}.", fix)


def _require_distinct(parts: Mapping[str, Report]) -> None:
    fix = "Give each part once, and each job its own `--shard`, `--device` or `--backend`."
    held = {name: {case.id for case in report.cases if not _is_file(case)} for name, report in parts.items()}
    for one, other in combinations(parts, 2):
        if twice := held[one] & held[other]:
            raise UsageError(f"{one} and {other} are duplicates: both hold {_some(twice)}.", fix)
        if parts[one] == parts[other]:
            raise UsageError(f"{one} and {other} are duplicates.", fix)


def require_complete(reports: Sequence[Report]) -> None:
    """Refuse reports that together cover only some of a comparison, or nothing."""
    shards: dict[int, set[int]] = defaultdict(set)
    for part in map(_part, reports):
        shards[part.shards].add(part.shard)
    problems = []
    for count, present in shards.items():
        # The count is untrusted, so look no further than it takes to name a few.
        if lost := [f"{i}/{count}" for i in range(1, min(count, len(present) + 5) + 1) if i not in present]:
            problems.append(f"no report of shard {_some(lost, count - len(present))}")
    cases = [case for report in reports for case in report.cases]
    absent = set(_part(reports[0]).cases) - {case.id for case in cases}
    # Tests that compiled nothing are listed, but only counted.
    if len(absent) > sum(report.uncompiled_tests for report in reports):
        problems.append(f"no result for {_some(absent)}")
    if problems:
        raise UsageError(f"Part of the comparison is missing: {'; '.join(problems)}.", RUN_ALL)
    require_a_result(cases, _failures(reports))


def _some(names: Iterable[str], total: int | None = None) -> str:
    ordered = sorted(names)
    shown = ordered[:5]
    more = (total or len(ordered)) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more > 0 else "")


def _join_cases(reports: Sequence[Report]) -> list[CaseResult]:
    """Join the parts' cases. Of several results for one file, keep the most severe."""
    cases = [case for report in reports for case in report.cases]
    cases.sort(key=lambda case: (case.id, case.status == "broken", case.status == "still-broken"))
    return list({case.id: case for case in cases}.values())


def _join_sides(sides: Sequence[SideInfo]) -> SideInfo:
    """Join the descriptions of one side. Where the parts differ, the last one wins."""
    versions = {name: value for side in sides for name, value in side.versions.items()}
    settings = {name: value for side in sides for name, value in side.settings.items()}
    return replace(sides[-1], versions=versions, settings=settings)


def _join_preambles(preambles: Sequence[str]) -> str:
    lines = {line for preamble in preambles for line in preamble.splitlines()}
    return "\n".join(sorted(lines, key=lambda line: (not line.startswith("-"), line)))


def _join_commands(reports: Sequence[Report]) -> list[str]:
    if all(report.reproduce == reports[0].reproduce for report in reports):
        return reports[0].reproduce
    start, flags = _split_command(reports[-1])
    return start + [word for flag in flags if _name(flag) not in SELECTORS for word in flag]
