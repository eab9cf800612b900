"""A probe that finds nothing turns a hook off in silence, so each one is looked up in the pinned compiler."""

import ast
import json
import re
import subprocess
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

from codegen_diff.resources import PACKAGE
from projects import PYTHON, has_torch

PROBING = re.compile(r"\b(probe|override|_answer)\(")
PASSING_ON = {"probing.py", "backends/torchgen/generator.py"}
"""These probe for what they are given, and an absence is an answer."""
FOR_OTHER_RELEASES = [
    "torch._C:_cpu._L1d_cache_size",
    "torch._C:_cpu._L2_cache_size",
    "torch._inductor.codegen.simd:set_kernel_post_grad_provenance_tracing",
    "torchgen.dest.native_functions:validate_cpu_dll_cuda_kernels",
]
LOOK_UP = """
import json, sys
sys.path.insert(0, sys.argv[1])
from codegen_diff.probing import probe
print(json.dumps([names[0] for names in json.load(sys.stdin) if not probe(*names)]))
"""


def evaluated(expression, names):
    return eval(compile(ast.fix_missing_locations(ast.Expression(expression)), "probe", "eval"), {**names}, names)


def probes_below(node, names):
    """Yield the candidates of each probe, for every turn of the loops around it."""
    loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", [])[:1]
    if loops and PROBING.search(ast.unparse(node)):
        targets = [each.id for each in ast.walk(loops[0].target) if isinstance(each, ast.Name)]
        for value in evaluated(loops[0].iter, names):
            names.update(zip(targets, value if len(targets) > 1 else [value], strict=True))
            yield from (found for child in ast.iter_child_nodes(node) for found in probes_below(child, names))
        return
    match node:
        case ast.Assign(
            [ast.Name(name)], ast.Constant() | ast.JoinedStr() | ast.Tuple() | ast.Dict() as value
        ) | ast.AnnAssign(ast.Name(name), _, ast.Dict() as value):
            with suppress(Exception):  # If a probe needs this name, that fails below.
                names[name] = eval(ast.unparse(value), {}, defaultdict(mock.MagicMock, names))
        case ast.FunctionDef("_answer"):
            return
        case ast.Call(ast.Name("probe"), arguments):
            yield evaluated(ast.List(arguments, ast.Load()), names)
        case ast.Call(ast.Name("override" | "_answer"), [candidate, *_]):
            yield [evaluated(candidate, names)]
        case ast.Call(ast.Name("map"), [ast.Name("probe"), candidates]):
            yield from ([candidate] for candidate in evaluated(candidates, names))
    for child in ast.iter_child_nodes(node):
        yield from probes_below(child, names)


@pytest.mark.compiler
@pytest.mark.skipif(not has_torch("2.14"), reason="the list of absences is that of the pinned torch")
def test_every_probe_finds_its_target_unless_it_is_for_another_release():
    files = (file for file in sorted(PACKAGE.rglob("*.py")) if str(file.relative_to(PACKAGE)) not in PASSING_ON)
    probing = (text for text in map(Path.read_text, files) if "codegen_diff.probing" in text)
    probes = [found for text in probing for found in probes_below(ast.parse(text), {})]
    assert any("compile_module_from_file" in names[0] for names in probes)

    absent = subprocess.check_output([PYTHON, "-c", LOOK_UP, PACKAGE.parent], input=json.dumps(probes), text=True)
    assert sorted(set(json.loads(absent.splitlines()[-1]))) == FOR_OTHER_RELEASES
