"""How much of Inductor's Triton code generator, scheduler and launch heuristics do the built-in CUDA cases run?

    python benchmarks/suite_coverage.py [-k EXPR] [--jobs N] [--data DIR] [--missing] [--excluded]

Each case is captured for a virtual H100 under coverage.py. Verification is not measured, since a comparison verifies
only what has changed. suite_coverage_rules.py defines the denominators.
"""

import argparse
import ast
import shutil
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import coverage
from suite_coverage_rules import AT_RUN_TIME, PARTS, UNREACHABLE, in_functions, left_out

from codegen_diff import working_tree
from codegen_diff.settings.options import Options, Progress, Selection

ROOT = Path(__file__).resolve().parents[1]
INDUCTOR = Path(find_spec("torch").origin).resolve().with_name("_inductor")
FILES = {part: sorted(path for glob in globs for path in INDUCTOR.glob(glob)) for part, globs in PARTS.items()}
ALL_FILES = [path for paths in FILES.values() for path in paths]
# The worker runs this as the fixtures' `__init__.py`. coverage.py cannot follow autograd into a thread of its own.
MEASURING = """
import coverage, torch
from codegen_diff.worker.jobs import Runner

def measured(runner, job, opened, capture=Runner._capture):
    tracer = coverage.Coverage({data!r} + "/" + job.case.replace("/", "."), include={files!r}, config_file=False)
    with torch.autograd.set_multithreading_enabled(False), tracer.collect():
        outcome = capture(runner, job, opened)
    tracer.save()
    return outcome

Runner._capture = measured
"""
Statement = tuple[Path, int]


@dataclass(frozen=True)
class Measured:
    statements: set[Statement]
    """Those in the bodies of functions."""
    excluded: dict[str, set[Statement]]
    """By the title of the first rule that leaves them out."""
    reached: dict[str, set[Statement]]
    """By case id."""

    @property
    def reachable(self) -> set[Statement]:
        return self.statements.difference(*(self.excluded[rule.title] for rule in UNREACHABLE))


def capture(data: Path, keyword: str | None, jobs: int | None) -> None:
    """Write a file of coverage.py's data for each case."""
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as cache:
        folder = shutil.copytree(ROOT / "fixtures", Path(root, "fixtures"))
        (folder / "__init__.py").write_text(MEASURING.format(data=str(data), files=list(map(str, ALL_FILES))))
        selection = Selection(keyword=keyword, backends=("inductor", "aoti"), devices=("cuda",))
        options = Options(
            repo=Path(root), cache_dir=Path(cache), jobs=jobs, selection=selection, overrides={"gpu": "h100"}
        )
        for each in working_tree.observations(options, Progress(), strict=True):
            if not each.listing:
                raise SystemExit(f"{each.assertions.case.id} was not captured: {each.error or each.skipped}")


def read(data: Path) -> Measured:
    statements, excluded = set(), {rule.title: set() for rule in (*UNREACHABLE, AT_RUN_TIME)}
    analyser = coverage.Coverage(None, config_file=False)
    analyser.clear_exclude()
    first_lines = {}
    for path in ALL_FILES:
        tree = ast.parse(path.read_bytes())
        own = in_functions(tree).intersection(analyser.analysis2(str(path))[1])
        statements |= {(path, line) for line in own}
        first_lines[path] = coverage.python.PythonFileReporter(str(path), analyser).translate_lines
        for rule in (*UNREACHABLE, AT_RUN_TIME):
            lines = own & left_out(tree, rule)
            excluded[rule.title] |= {(path, line) for line in lines}
            own -= lines
    reached = {}
    for file in sorted(data.iterdir()):
        (case := coverage.CoverageData(file)).read()
        ran = {(path, line) for path, first in first_lines.items() for line in first(case.lines(str(path)) or ())}
        reached[file.name] = ran & statements
    return Measured(statements, excluded, reached)


def report(measured: Measured, title: str, cases: list[str]) -> None:
    ran = set().union(*(measured.reached[case] for case in cases))
    reachable = measured.reachable
    denominators = (measured.statements, reachable, reachable - measured.excluded[AT_RUN_TIME.title])
    print(f"\n{f'{title}: {len(cases)} cases':36}{'All':>22}{'An H100 can reach':>22}{'Before run time':>22}")
    for part, paths in {**FILES, "Together": ALL_FILES}.items():
        wholes = [{each for each in whole if each[0] in paths} for whole in denominators]
        cells = [f"{len(whole & ran)}/{len(whole)} {len(whole & ran) / len(whole):.1%}" for whole in wholes]
        print(f"  {part:34}" + "".join(f"{cell:>22}" for cell in cells))


def show(statements: set[Statement]) -> None:
    texts = {path: path.read_text().splitlines() for path in {path for path, _ in statements}}
    for path, line in sorted(statements):
        print(f"{path.relative_to(INDUCTOR)}:{line}: {texts[path][line - 1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-k")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--data", type=Path, help="keep the data here; a folder that exists is only read")
    parser.add_argument("--missing", action="store_true", help="list what an H100 can reach and no case ran")
    parser.add_argument("--excluded", action="store_true", help="list what each rule leaves out")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = (flags.data or Path(scratch, "data")).resolve()
        if not data.exists():
            data.mkdir(parents=True)
            capture(data, flags.k, flags.jobs)
        measured = read(data)
    ran = set().union(*measured.reached.values())
    for title, statements in measured.excluded.items():
        print(f"Statements for {title}: {len(statements)}, of which the suite ran {len(statements & ran)}")
        if flags.excluded:
            show(statements)
    report(measured, "Small cases", [case for case in measured.reached if not case.startswith("production.")])
    report(measured, "Whole suite", list(measured.reached))
    if flags.missing:
        show(measured.reachable - ran)


if __name__ == "__main__":
    main()
