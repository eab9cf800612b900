"""How many of a project's GPU tests yield a capture on a virtual card, and is it the one that a real card gives?

    python benchmarks/gpu_tests.py CHECKOUT TESTS [--count 100] [--seed 0] [--gpu h100] [--python PATH] [--save FILE]
    python benchmarks/gpu_tests.py CHECKOUT TESTS --count 10 --gpu real --like FILE

The tests are taken in a random order. One that skips itself, or that passes and compiles nothing for the card, does not
count. Any other is a miss unless it yields a capture, even if it might fail on a real card too. `--like` runs the first
tests that were captured in a saved run, and compares their code, resources and decisions. It also runs all the misses.
"""

import argparse
import difflib
import json
import shlex
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from codegen_diff import working_tree
from codegen_diff.compare import observe
from codegen_diff.settings.options import Options, Progress, rank
from devices import recordings

NOT_COUNTED = ("skips itself", "compiles nothing for the card")
CHECKS = {"ran": "ran", "built": "not run", "mismatch": "failed"}


def outcome(observed):
    if observed.skipped:
        return (
            "needs a GPU" if observed.skipped.startswith("it needs a real GPU") else NOT_COUNTED[0]
        ), observed.skipped
    if observed.error:
        return "fails", observed.error
    on_card = observed.capture.timeline and observed.capture.timeline.card
    return ("captured" if observed.capture.sources and on_card else NOT_COUNTED[1]), ""


def run(session, entry):
    start = time.perf_counter()
    observed = observe.capture(session, entry)
    kind, detail = outcome(observed)
    checks = observed.capture.own_checks
    row = {
        "outcome": kind,
        "detail": detail or (checks.detail if checks else ""),
        "checks": CHECKS[checks.outcome] if checks and (checks.on or checks.detail) else "none",
        "approximate": observed.capture.approximate,
        "code": "with code" if observed.capture.sources else "with no code",
        "evidence": recordings.evidence(observed.capture),
        "seconds": round(time.perf_counter() - start),
    }
    said = [kind, row["code"], f"checks {row['checks']}", row["detail"].partition("\n")[0][:200], row["approximate"]]
    print(f"{entry.case.id} ({row['seconds']} s): {'; '.join(filter(None, said))}", flush=True)
    return entry.case.id, row


def compare(saved, rows, repeated, missed):
    now = {name: rows.get(name, {"outcome": "absent", "code": "", "evidence": ""}) for name in (*repeated, *missed)}
    print("The saved run's misses:", dict(Counter("{outcome} {code}".format(**now[name]) for name in missed)))
    differing = [name for name in repeated if now[name]["evidence"] != saved[name]["evidence"]]
    print(f"The same capture: {len(repeated) - len(differing)} of {len(repeated)}")
    for name in differing:
        print("  differs:", name, now[name]["outcome"], saved[name]["approximate"] or "(not flagged)")
        sides = (each[name]["evidence"].splitlines() for each in (saved, now))
        print(*islice(difflib.unified_diff(*sides, "saved", "now", n=0, lineterm=""), 12), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("tests")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--gpu", default="h100")
    parser.add_argument("--python")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--like", type=Path)
    flags = parser.parse_args()
    saved = json.loads(flags.like.read_text()) if flags.like else {}
    missed = [name for name, row in saved.items() if row["outcome"] not in ("captured", *NOT_COUNTED)]
    repeated = [name for name, row in saved.items() if row["outcome"] == "captured"][: flags.count]
    files = sorted({name.partition("::")[0] for name in (*repeated, *missed)})
    overrides = {"pytest": shlex.join(files) or flags.tests, "gpu": flags.gpu}
    options = Options(repo=flags.checkout, overrides=overrides, head_python=flags.python)
    rows = {}
    with working_tree.planned(options, Progress(), warm=True, strict=False) as (session, entries):
        print(f"{len(entries):,} tests. Not importable: {[entry.case.file for entry in entries if entry.error]}")
        waiting = sorted((each for each in entries if not each.known), key=lambda each: rank(flags.seed + each.case.id))
        if saved:
            wanted, waiting = [each for each in waiting if each.case.id in (*repeated, *missed)], []
            rows = dict(session.in_parallel(lambda entry: run(session, entry), wanted))
        while waiting and (lacking := flags.count - sum(row["outcome"] not in NOT_COUNTED for row in rows.values())):
            batch, waiting = waiting[:lacking], waiting[lacking:]
            rows |= dict(session.in_parallel(lambda entry: run(session, entry), batch))
    captured = {name: row for name, row in rows.items() if row["outcome"] == "captured"}
    print("Outcomes:", dict(Counter(row["outcome"] for row in rows.values())))
    print("Checks of the captured:", dict(Counter(row["checks"] for row in captured.values())))
    print("Approximate:", sum(bool(row["approximate"]) for row in captured.values()))
    if saved:
        compare(saved, rows, repeated, missed)
    if flags.save:
        flags.save.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
