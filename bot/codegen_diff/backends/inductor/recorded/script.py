"""Take apart the script in which torch recorded a graph. It is read as text, since some of its lines may not parse."""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import util
from pathlib import Path
from typing import Any, Literal

from codegen_diff.errors import FixtureError, UnavailableError
from codegen_diff.records import recorded_graphs

GraphKind = Literal["forward", "backward", "inference"]

_VARIABLE = re.compile(r"^os\.environ\['(\w+)'\] = '(.*)'$", re.MULTILINE)
_OPTION = re.compile(r"^torch\._inductor\.config\.([\w.]+) = (.*)$", re.MULTILINE)
_SETTING = re.compile(r"^(?:os\.environ\b|[\w.]+\._?config\.[\w.]+ = |s\d+ = ).*", re.MULTILINE)
_SETTINGS = re.compile(r"^import torch\._dynamo\.config\n.*?^(?=isolate_fails_code_str)", re.MULTILINE | re.DOTALL)
_KERNELS = re.compile(r"^[\w.]+\.reset_table\(\)\n.*?^(?=from torch\.nn import)", re.MULTILINE | re.DOTALL)
_MAIN = re.compile(r"^if __name__ == .__main__.:.*", re.MULTILINE | re.DOTALL)
_CARD_NUMBER = re.compile(r"""(type='cuda', index=|["']cuda:)\d+""")
_RANDOM_CONSTANT = re.compile(r'torch\.randn\((\[[\d, ]*\]), dtype=([\w.]+)\)(?:\.to\(("[\w:]+")\))?')
_LOST_SUBGRAPH = re.compile(r"^ +self\.(\w+) = (?:<lambda>|GraphModule)\(", re.MULTILINE)
_OPERATOR = re.compile(r"\btorch\.ops\.(\w+\.\w+(?:\.\w+)?)")
_GROUP_NAME = re.compile(r"c10d_functional\.\w+\.default\(.*, '([^']*)'\)")


@dataclass(frozen=True)
class Script:
    path: Path
    text: str
    device: str

    @staticmethod
    def read(path: Path) -> "Script":
        data = path.read_bytes()
        # Each rank recorded its own card, and a case has one.
        return Script(path, _CARD_NUMBER.sub(r"\g<1>0", util.decode_source(data)), recorded_graphs.device_of(data))

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, max(0, self.text.find("class Repro("))) + 1

    @property
    def kind(self) -> GraphKind:
        """Tell the kind of graph by the names that AOTAutograd gives to its inputs."""
        found = re.search(r"def forward\((.*)", self.text.partition("class Repro(")[2])
        inputs = found[1] if found else ""
        return "backward" if "tangents_" in inputs else "forward" if "primals_" in inputs else "inference"

    @property
    def variables(self) -> dict[str, str]:
        return dict(_VARIABLE.findall(self.text))

    @property
    def options(self) -> dict[str, str]:
        """Return the source of each value that the script gives to one of Inductor's options."""
        return dict(_OPTION.findall(self.text))

    @property
    def symbols(self) -> dict[str, int]:
        """Return the value that each symbolic size had when the graph was compiled."""
        return {name: int(value) for name, value in re.findall(r"^(s\d+) = (-?\d+)$", self.text, re.MULTILINE)}

    @property
    def has_unknown_sizes(self) -> bool:
        """Tell whether an input's size depended on data, so that the recording has no value for it."""
        return bool(re.search(r"^ +reader\.\w+\([^#\n]*\bu\d+\b|reader\.symint\(None", self.text, re.MULTILINE))

    @property
    def operators(self) -> list[str]:
        return sorted(set(_OPERATOR.findall(self.text)))

    @property
    def groups(self) -> dict[str, int]:
        """Return the size of each process group by its name. Older releases of torch note only one size for all."""
        if found := re.search(r"setup_fake_process_groups\((\{.*\})\)", self.text):
            return {name: group["size"] for name, group in ast.literal_eval(found[1]).items()}
        size = re.search(r"world_size=(\d+)", self.text)
        return dict.fromkeys(_GROUP_NAME.findall(self.text), int(size[1]) if size else 2)

    def run(self, constant: Callable[..., Any]) -> dict[str, Any]:
        """Define the graph, its kernels and `load_args`, and nothing else. `constant` makes up a large constant.

        Each line keeps its number, since Triton reads a kernel's source from the file.
        """
        text = _SETTING.sub("", _SETTINGS.sub(_blank, _MAIN.sub("", self.text)))
        if "triton_kernel_wrapper" not in text:  # torch writes all the kernels that its process has seen.
            text = _KERNELS.sub(_blank, text)
        text = _RANDOM_CONSTANT.sub(r"made_up_constant(\1, \2, \3)", text)
        _refuse_gaps(text)
        # FX's code uses these names, and torch's script does not define them.
        names = {f"math_{name}": value for name, value in vars(math).items()} | {"math": math, "nan": math.nan}
        names |= {"__name__": "recorded_graph", "made_up_constant": constant}
        exec(compile(text, self.path, "exec", dont_inherit=True), names)
        if "mod" not in names or "load_args" not in names:
            raise FixtureError("This recording holds no whole graph. Record it again, or fetch it if Git LFS keeps it.")
        return names


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _refuse_gaps(text: str) -> None:
    """Skip a graph that torch could not write down."""
    if lost := _LOST_SUBGRAPH.search(text):
        raise UnavailableError(f"torch left the subgraph {lost[1]} out of this recording; torch 2.14 records subgraphs")
    if found := re.search(r"(?:ERROR: Repro will not work as intended,|^Repro is not generated) (.*)", text):
        raise UnavailableError(f"torch could not record this graph: {found[1]}")
    if found := re.search(r"reader\.(?:unsupported|opaque)\('(.*?)'", text):
        raise UnavailableError(f"torch could not record the input {found[1]}, which is no tensor or integer")
