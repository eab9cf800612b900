"""Hold the resources and the prices of hand-written kernels on a virtual H100 against those of a real one.

    python benchmarks/hand_written.py --python P [--libraries DIR] [--rows WORD]   # P has torch 2.11; needs no GPU
    python benchmarks/hand_written.py --libraries DIR --record                     # on the card

DIR holds the packages `liger_kernel` (Liger-Kernel ead96b61) and `fla` (flash-linear-attention bc3b101d). Without it,
only the kernels of hand_written/patterns.py are taken.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import exp, log
from pathlib import Path

from codegen_diff import devices, working_tree
from codegen_diff.cost import hand_written as model
from codegen_diff.cost.roofline import memory_ns
from codegen_diff.records.captures import Capture, Resources
from codegen_diff.records.hand_written import KernelWork
from codegen_diff.settings.options import Options, Progress, rank

FIXTURES = Path(__file__).with_name("hand_written")
RECORDING = FIXTURES / "h100.json"
MAX_CONFIGS = 3
SPEEDS = devices.SPEEDS[devices.CARDS["h100"].name]


@dataclass(frozen=True)
class Sample:
    """A sample is one launch with one config."""

    case: str
    kernel: str
    resources: Resources
    work: KernelWork | None
    real_resources: list[int]
    real_ns: int

    @property
    def part(self) -> str:
        """The model's constants were fitted to the patterns, and to half of the libraries' cases."""
        if self.case.startswith("patterns"):
            return "patterns (fitted)"
        return "libraries (held out)" if rank(self.case) % 2 else "libraries (fitted)"

    @property
    def agrees(self) -> bool:
        used = self.resources
        return [used.registers, used.spills, used.shared_memory, used.occupancy] == self.real_resources

    @property
    def ratio(self) -> float | None:
        return model.hand_written((self.work,), SPEEDS).ns / self.real_ns if self.work else None


def project(root: Path, libraries: Path | None) -> Path:
    (root / "fixtures").mkdir()
    for name in ["patterns.py", "libraries.py"] if libraries else ["patterns.py"]:
        shutil.copy(FIXTURES / name, root / "fixtures")
    for package in ("liger_kernel", "fla") if libraries else ():
        shutil.copytree(libraries / package, root / package)
    return root


def captures(root: Path, python: str | None, **options) -> dict[str, Capture]:
    overrides = {"gpu": "h100", "max_configs": MAX_CONFIGS, "timeout": 1500}
    return working_tree.dump(Options(repo=root, overrides=overrides, head_python=python, **options))


def record(root: Path) -> None:
    from hand_written_oracle import launches

    cases = [entry.case.id for entry in working_tree.entries(Options(repo=root), Progress())]
    lines = (f"{json.dumps(case)}: {json.dumps(found)}" for case, found in launches(root, cases, MAX_CONFIGS))
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def samples(captured: dict[str, Capture]) -> Iterator[Sample]:
    """Raise ValueError unless the virtual card made the launches that the real one made."""
    recorded = json.loads(RECORDING.read_text())
    for case, capture in captured.items():
        resources = {name: used for source in capture.sources for name, used in source.resources.items()}
        steps = [step for step in (capture.timeline.run if capture.timeline else ()) if step.kind == "hand-written"]
        launches = recorded.get(case, [])
        if [(step.name, len(resources[step.kernel])) for step in steps] != [(r[0]["kernel"], len(r)) for r in launches]:
            raise ValueError(f"{case} makes other launches than were recorded.")
        for step, real in zip(steps, launches, strict=True):
            for used, work, figures in zip(resources[step.kernel], step.work or [None] * len(real), real, strict=True):
                yield Sample(case, step.name, used, work, figures["resources"], figures["ns"])


def spread(ratios: list[float]) -> str:
    factors = sorted(max(ratio, 1 / ratio) for ratio in ratios)
    return f"half within {statistics.median(factors):.2f}×, 9 in 10 within {factors[len(factors) * 9 // 10]:.2f}×"


def summary(found: list[Sample]) -> Iterator[str]:
    builds = {(each.kernel, each.resources): each.agrees for each in found}
    kernels = {each.kernel for each in found}
    yield f"{len(kernels)} kernels; the resources of {sum(builds.values())} of {len(builds)} builds agree"
    priced = [each for each in found if each.work]
    yield f"{len(priced)} of {len(found)} launches priced: {spread([each.ratio for each in priced])}"
    roofline = [(SPEEDS.launch_ns + memory_ns(each.work.moved_bytes, SPEEDS)) / each.real_ns for each in priced]
    yield f"the same by their traffic alone: {spread(roofline)}"
    pairs = [(a, b) for a, b in combinations(priced, 2) if (a.case, a.kernel) == (b.case, b.kernel)]
    ratios = [a.ratio / b.ratio for a, b in pairs if a.resources != b.resources]
    yield f"{len(ratios)} ratios of one kernel's configs: {spread(ratios)}"


def fit(found: list[Sample]) -> dict[str, float]:
    """Return the model's constants that fit best. A launch of a few microseconds is mostly the gap to the next."""
    from scipy.optimize import least_squares

    found = [each for each in found if each.work and each.real_ns > 6000 and "fitted" in each.part]
    launches = Counter(each.kernel for each in found)
    start = {name: value for name, value in vars(model).items() if name.isupper() and isinstance(value, float)}

    def errors(logarithms):
        vars(model).update(zip(start, map(exp, logarithms), strict=True))
        return [log(each.ratio) * launches[each.kernel] ** -0.3 for each in found]

    errors(least_squares(errors, list(map(log, start.values())), loss="soft_l1", f_scale=0.1).x)
    return {name: float(f"{vars(model)[name]:.3g}") for name in start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--libraries", type=Path)
    parser.add_argument("--python")
    parser.add_argument("--record", action="store_true", help="measure again, on this machine's card")
    parser.add_argument("--rows", metavar="WORD", help="list the launches of the cases that have this in their id")
    parser.add_argument("--fit", action="store_true", help="fit the model's constants first; it needs scipy")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = project(Path(folder), flags.libraries)
        if flags.record:
            record(root)
            return
        captured = captures(root, flags.python)
    found, parts = list(samples(captured)), defaultdict(list)
    if flags.fit:
        print(fit(found))
    for each in found:
        parts[each.part].append(each)
        if not each.agrees:
            print(f"differs: {each.kernel} {each.resources}, and really {each.real_resources}")
        if flags.rows and flags.rows in each.case:
            print(f"{each.real_ns / 1000:9.1f} µs {each.ratio or 0:5.2f}×  {each.kernel} {each.resources.config}")
    for part, own in sorted(parts.items()):
        print(part, *summary(own), sep="\n  ")


if __name__ == "__main__":
    main()
