"""Does a virtual card generate what the real one does? Run on a machine with that card.

    python benchmarks/gpu_fidelity.py h100 [--record] [--out DIR] [-k EXPR] [--verify] [--builtin]

`--record` writes the real card's digests to tests/devices/recordings.json. `--builtin` takes the built-in suite
in place of the corpus.
"""

import argparse
import difflib
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from codegen_diff import devices  # noqa: E402
from codegen_diff.compare.case import Observed  # noqa: E402
from devices import recordings  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("card")
    parser.add_argument("-k")
    parser.add_argument("--out", type=Path, help="a folder for each case's code, real and virtual")
    for flag in ("--record", "--verify", "--builtin"):
        parser.add_argument(flag, action="store_true")
    flags = parser.parse_args()
    folder = ROOT / "fixtures" if flags.builtin else recordings.CORPUS
    torch, python = recordings.versions(sys.executable)

    def observe(gpu: str, verify: bool) -> dict[str, Observed]:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as cache:
            observed = recordings.observe(gpu, Path(cache), None, folder, flags.k, "all" if verify else None)
        print(f"--gpu {gpu}: {len(observed)} cases in {time.perf_counter() - start:.0f} s")
        return observed

    real = observe("real", flags.verify)
    captured = {case: each for case, each in real.items() if each.listing}
    for case, each in real.items():
        if fault := each.error or each.skipped or (each.fault and each.verification.detail):
            print(f"on the real card, {case}: {fault[:1500]}")
    if flags.verify:
        print("verified:", dict(Counter(each.verification.outcome for each in captured.values())))
    if flags.record:
        kept = json.loads(recordings.RECORDINGS.read_text()) if recordings.RECORDINGS.exists() else {}
        digests = {case: recordings.digest(each.capture) for case, each in captured.items()}
        kept[flags.card] = {"device": devices.vendor().gpu_name(), "torch": torch, "python": python, "cases": digests}
        recordings.RECORDINGS.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")
    virtual = observe(flags.card, verify=False)
    outcomes = Counter(_outcome(case, each, virtual[case], flags.out) for case, each in captured.items())
    print(f"{devices.vendor().gpu_name()}, torch {torch}, {len(captured)} cases:", dict(outcomes))


def _outcome(case: str, real: Observed, virtual: Observed, out: Path | None) -> str:
    texts = [recordings.evidence(side.capture) for side in (real, virtual)]
    for name, text in zip(("real", "virtual"), texts, strict=True):
        if out:
            (out / name).mkdir(parents=True, exist_ok=True)
            (out / name / case.replace("/", "_")).write_text(text)
    same = texts[0] == texts[1]
    flag = virtual.capture.approximate or virtual.skipped
    outcome = ("same" if same else "differs") + (", flagged" if flag else "")
    if outcome != "same":
        print(f"{outcome}: {case}", flag or virtual.error or _first_difference(*texts))
    return outcome


def _first_difference(one: str, other: str) -> str:
    lines = difflib.unified_diff(one.splitlines(), other.splitlines(), n=0, lineterm="")
    return "\n" + "\n".join(line[:300] for line in list(lines)[2:8])


if __name__ == "__main__":
    main()
