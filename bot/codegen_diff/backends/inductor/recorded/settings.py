"""Choose which of a recording's settings a replay takes: Inductor's, except those about the machine or its caches."""

import ast
import re
from contextlib import suppress
from typing import Any

import torch

from codegen_diff.backends.inductor.recorded.script import Script
from codegen_diff.records.protocol import HARMLESS_VARIABLE

_OF_THE_MACHINE = re.compile(
    r"cache|(?:^|\.)(?:trace|aot_inductor|rocm)\.|worker|subproc|compile_threads|save_args|_dir$|_path$|^debug$"
    r"|^cpp\.(?:threads|vec_isa_ok|simdlen|cxx|march)$|^cuda\.(?:arch|version|cuda_cxx)$|vec_isa|provenance"
)


def set_variables(script: Script) -> None:
    """Set Inductor's variables as a fixture file would, so that the case gets a worker that was started with them."""
    for name, value in script.variables.items():
        option = name.removeprefix("TORCH").removeprefix("INDUCTOR_")
        left_out = HARMLESS_VARIABLE.fullmatch(name) or _OF_THE_MACHINE.search(option.lower()) or "/" in value
        if name.startswith(("TORCHINDUCTOR_", "INDUCTOR_")) and not left_out:
            # What our own modules set is not taken for the project's.
            exec(f"import os; os.environ[{name!r}] = {value!r}", {"__name__": "recorded_graph"})


def options(script: Script) -> tuple[dict[str, Any], list[str]]:
    """Return the options to compile with, and a note on each that cannot be applied."""
    known, values, notes = torch._inductor.config.get_config_copy(), {}, []
    for name, source in script.options.items():
        if _OF_THE_MACHINE.search(name) or re.search(r"""["']/""", source):
            continue
        if name not in known:
            notes.append(f"It was recorded with the option `{name}`, which this torch lacks.")
            continue
        try:
            values[name] = _evaluate(source)
        except (SyntaxError, NameError, AttributeError):
            notes.append(f"It is compiled without the option `{name}`, whose recorded value cannot be rebuilt.")
    return values, notes


def _evaluate(source: str) -> Any:
    """Rebuild an option's value. It may name a function of any module, as `acme.passes.reorder`."""
    names: dict[str, Any] = {"inf": float("inf")}
    for node in ast.walk(ast.parse(source, mode="eval")):
        if isinstance(node, ast.Attribute):
            module = ast.unparse(node.value)
            with suppress(ImportError):
                names[module.partition(".")[0]] = __import__(module)
    return eval(source, names)
