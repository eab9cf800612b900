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
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codegen_diff import devices, working_tree
from codegen_diff.cost.hand_written import hand_written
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
        return hand_written((self.work,), SPEEDS).ns / self.real_ns if self.work else None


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


def error(found: list[Sample], share: float) -> float:
    """Return the factor within which this share of the estimates lies."""
    factors = sorted(max(each.ratio, 1 / each.ratio) for each in found if each.ratio)
    return factors[int(share * len(factors))]


def ratio_errors(found: list[Sample]) -> list[float]:
    """Return the factor by which the estimated ratio is off, for each two launches of one kernel in one case."""
    priced = [each for each in found if each.ratio]
    pairs = ((a, b) for at, a in enumerate(priced) for b in priced[:at] if (a.case, a.kernel) == (b.case, b.kernel))
    return sorted(max(a.ratio / b.ratio, b.ratio / a.ratio) for a, b in pairs if a.resources != b.resources)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--libraries", type=Path)
    parser.add_argument("--python")
    parser.add_argument("--record", action="store_true", help="measure again, on this machine's card")
    parser.add_argument("--rows", metavar="WORD", help="list the launches of the cases that have this in their id")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = project(Path(folder), flags.libraries)
        if flags.record:
            return record(root)
        captured = captures(root, flags.python)
    parts = defaultdict(list)
    for each in samples(captured):
        parts[each.part].append(each)
        if not each.agrees:
            print(f"differs: {each.kernel} {each.resources}, and really {each.real_resources}")
        if flags.rows and flags.rows in each.case:
            print(f"{each.real_ns / 1000:9.1f} µs {each.ratio or 0:5.2f}×  {each.kernel} {each.resources.config}")
    for part, found in sorted(parts.items()):
        builds = {(each.kernel, each.resources): each.agrees for each in found}
        ratios = ratio_errors(found)
        print(
            f"{part}: {len({each.kernel for each in found})} kernels; resources agree for {sum(builds.values())} of "
            f"{len(builds)} builds; {sum(bool(each.work) for each in found)} of {len(found)} launches priced, half "
            f"within {error(found, 0.5):.2f}× and 9 in 10 within {error(found, 0.9):.2f}×; of {len(ratios)} ratios of "
            f"configs, half within {statistics.median(ratios):.2f}× and 9 in 10 within {ratios[len(ratios) * 9 // 10]:.2f}×"
        )


if __name__ == "__main__":
    main()
