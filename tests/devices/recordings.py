"""Capture a folder of CUDA fixtures on a card, real or virtual, and reduce each case to a digest."""

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from codegen_diff import working_tree
from codegen_diff.records.captures import Candidate, Decision, Resources
from codegen_diff.settings.options import Options, Progress, Selection

CORPUS = Path(__file__).with_name("corpus")
RECORDINGS = Path(__file__).with_name("recordings.json")
# What differs between two runs on one card. No listing shows any of it.
_VOLATILE = re.compile(
    r"(?m)^\s*(# |// )(AOT ID|kernel path|Compile cmd|Link cmd).*|'backend_hash': '\w+'|\"[^\"\n]*\.cubin\""
    r"|(?<=\)) [0-9a-f]{8,}$| at 0x[0-9a-f]+(?=>)"
)
# Up to torch 2.11 a C++ wrapper shares an array of sizes, or declares it again, by the address of a temporary object.
_ARRAY = re.compile(r"(?m)^.* (int_array_\d+)\[\] = (\{.*\});\n")
# The records have gained fields since the real card was recorded.
_RECORDED_FIELDS = {
    Resources: ("config", "registers", "spills", "shared_memory"),
    Decision: ("kind", "operator", "shapes", "candidates", "listed"),
    Candidate: ("name", "digest"),
}


def observe(gpu, cache, python=None, folder=CORPUS, keyword=None, verify=None):
    """By case id."""
    with tempfile.TemporaryDirectory() as root:
        shutil.copytree(folder, Path(root, "fixtures"))
        selection = Selection(keyword=keyword, devices=("cuda",))
        options = Options(
            repo=Path(root),
            cache_dir=cache,
            head_python=python,
            selection=selection,
            overrides={"gpu": gpu, "verify": verify or "none"},
        )
        observed = working_tree.observations(options, Progress(), strict=False)
    return {each.assertions.case.id: each for each in observed}


def versions(python):
    """Of torch and of Python."""
    script = "import sys, importlib.metadata as m; print(m.version('torch'), '%d.%d' % sys.version_info[:2])"
    return subprocess.check_output([python, "-c", script], text=True).split()


def code(texts):
    return "\n".join(_with_arrays_in_place(_VOLATILE.sub("", text)) for text in texts)


def _with_arrays_in_place(text):
    arrays = dict(_ARRAY.findall(text))
    return re.sub(r"\bint_array_\d+\b", lambda name: arrays.get(name[0], name[0]), _ARRAY.sub("", text))


def evidence(capture):
    """The verbatim sources, which say more than the listing, with each kernel's resources and each decision."""
    resources = [{name: _recorded(used) for name, used in source.resources.items()} for source in capture.sources]
    facts = json.dumps([resources, _recorded(capture.decisions)], indent=1)
    return f"{code(source.text for source in capture.sources)}\n{facts}\n"


def _recorded(value):
    if isinstance(value, list):
        return list(map(_recorded, value))
    fields = _RECORDED_FIELDS.get(type(value))
    return {name: _recorded(getattr(value, name)) for name in fields} if fields else value


def digest(capture):
    return hashlib.sha256(evidence(capture).encode()).hexdigest()[:16]
