"""Replay a project's recorded graphs, and compare each with the `output_code.py` that torch wrote beside it.

.venv/bin/python tests/backends/inductor/replay/fidelity.py PROJECT [KEYWORD [PYTHON]]
"""

import difflib
import re
import sys
from pathlib import Path

from codegen_diff import working_tree
from codegen_diff.settings.options import Options, Progress, Selection

# A kernel is named after the operators from before decomposition, which a recording does not have.
_KERNEL = re.compile(r"(triton_[a-z]+_|cpp_)fused_\w*?(?<=_)(\d+)(?=\b|_(?:result|source|\w+numel))")
# A recording does not say which inputs are parameters, so a replay checks the alignment of those too.
_ALIGNMENT = re.compile(r"^ *\w+ = copy_(?:if_)?misaligned\(\w+\)$", re.MULTILINE)
_COMMENT_OR_PATH = re.compile(r'^\s*(#|//) .*|  # .*|"[^"]*\.cubin"', re.MULTILINE)


def normal(code):
    code = _COMMENT_OR_PATH.sub("", _KERNEL.sub(r"\1\2", _ALIGNMENT.sub("", code.partition("\ndef get_args(")[0])))
    return [line for line in code.partition("\ndef benchmark_compiled_module(")[0].splitlines() if line.strip()]


def differences(options):
    """For each case's id, the lines in which its code differs from the original, or else why it has no code."""
    found = {}
    for observed in working_tree.observations(options, Progress(), strict=False):
        case = observed.assertions.case
        if observed.listing:
            original = (options.repo / case.file).with_name("output_code.py").read_text()
            lines = difflib.unified_diff(normal(original), normal(observed.capture.sources[0].text), n=0, lineterm="")
            found[case.id] = [line for line in lines if not line.startswith(("---", "+++", "@@"))]
        else:
            found[case.id] = (observed.error or observed.skipped).splitlines()
    return found


def main(project, keyword=None, python=None):
    found = differences(
        Options(repo=Path(project).absolute(), selection=Selection(keyword=keyword), head_python=python, jobs=1)
    )
    for case, lines in found.items():
        if lines:
            print(case, *lines, sep="\n    ")
    print(f"{sum(not lines for lines in found.values())} of {len(found)} are equal")


if __name__ == "__main__":
    main(*sys.argv[1:])
