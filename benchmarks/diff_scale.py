"""How the time to parse and diff two listings grows with the number of changed kernels.

    python benchmarks/diff_scale.py [SMALL [LARGE]]

The kernels are recorded ones, each given sizes of its own. Head negates the first value that each kernel loads, which
renumbers its temporaries, and has one more kernel in front, which renumbers the kernels and the buffers.
"""

import re
import sys
import time
from pathlib import Path

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.diff import diff_listings
from codegen_diff.records.captures import Capture, Source

RECORDED = Path(__file__).parents[1] / "tests" / "recorded"
SAMPLES = {"C++": "torch-2.14/cpu-mlp", "Triton": "torch-2.16/cuda-misc"}
DEFINITION = re.compile(
    r"^cpp_\w+ = async_compile.*?^'''\)\n|^import os\nfrom .*?(?=^# kernel path|^async_compile)", re.M | re.S
)
FIRST_LOAD = re.compile(r"^( +)(auto )?(tmp\d+) = (.*load.*?)(;?)$", re.M)


def samples(language: str) -> list[tuple[str, str, int]]:
    """Each kernel's name, its definition, and how many pointers it takes."""
    text = (RECORDED / SAMPLES[language] / "graph0.py.txt").read_text()
    kernels = parse(Capture([Source("graph0.py", "inductor", text)])).kernels
    return [
        (kernel.name, definition, sum(parameter.pointer for parameter in kernel.parameters))
        for kernel, definition in zip(kernels, DEFINITION.findall(text), strict=True)
    ]


def negated(definition: str) -> str:
    shifted = re.sub(r"\btmp(\d+)", lambda match: f"tmp{int(match[1]) + 1}", definition)
    return FIRST_LOAD.sub(r"\1\2tmp0 = \4\5\n\1\2\3 = -tmp0\5", shifted, count=1)


def module(kernels: list[tuple[str, str, int]], numbers: list[int]) -> str:
    definitions = []
    steps = []
    for at, number in enumerate(numbers):
        old, definition, pointers = kernels[number % len(kernels)]
        name = f"{old.rstrip('0123456789')}{at}"
        size = 4104 + 8 * number
        definition = re.sub(r"(?<=\()(?:32|4096)(?=L\))|(?<=xnumel = )\d+", str(size), definition)
        definitions.append(definition.replace(old, name))
        arguments = ", ".join([f"buf{at}"] * (pointers - 1) + [f"buf{at + 1}"])
        steps += [
            f"buf{at + 1} = empty_strided_cpu(({size}, ), (1, ), torch.float32)",
            f"{name}{'.run' * name.startswith('triton')}({arguments})",
            f"del buf{at}",
        ]
    body = ["buf0, = args", *steps, f"return (buf{len(numbers)}, )"]
    return "\n".join([*definitions, "def call(args):", *(f"    {step}" for step in body)])


def measure(language: str, count: int, per_graph: int) -> float:
    before = samples(language)
    after = [(name, negated(definition), pointers) for name, definition, pointers in before]
    graphs = [list(range(start, min(count, start + per_graph))) for start in range(0, count, per_graph)]
    base, head = (
        Capture([Source(f"graph{i}.py", "inductor", module(kernels, numbers)) for i, numbers in enumerate(side)])
        for kernels, side in ((before, graphs), (after, [[count, *graphs[0]], *graphs[1:]]))
    )
    started = time.process_time()
    diff = diff_listings(parse(base), parse(head))
    seconds = time.process_time() - started

    changed = [pair for pair in diff.sections if pair.kind == "kernel" and pair.base and pair.head and pair.edit]
    lines = diff.text.split("\n")
    added = sum(line[0] == "+" for pair in changed for line in lines[pair.diff_start : pair.diff_end])
    if len(changed) != count or added > 4 * count or len({pair.edit for pair in changed}) != 1:
        sys.exit(f"The diff is wrong: {len(changed)} of {count} kernels changed, by {added} added lines.")
    return seconds


def main() -> None:
    small = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000
    large = int(sys.argv[2]) if len(sys.argv) > 2 else 10 * small
    print(f"| Kernels | Graphs | {small:,} changed | {large:,} changed | Ratio |\n|---|---|---|---|---|")
    for language in SAMPLES:
        for layout, per_graph in (("one", large), ("of 20 kernels", 20)):
            few, many = (measure(language, count, per_graph) for count in (small, large))
            print(f"| {language} | {layout} | {few:.1f} s | {many:.1f} s | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
