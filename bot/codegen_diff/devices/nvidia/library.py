"""Build and load the stand-in for CUDA's runtime. It must be loaded before torch, whose calls then bind to it."""

import ctypes
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from codegen_diff.devices.card import Card
from codegen_diff.errors import MachineError, UnavailableError

_SOURCE = Path(__file__).with_name("runtime.c")
_CUDA_VERSION = re.compile(r"""^cuda\b[^=\n]*= *['"](\d+)\.(\d+)""", re.MULTILINE)
# CUDA's libraries say this when they find no driver behind the stand-in.
NO_DRIVER = re.compile(
    r"CUDA (driver )?error: .*|CU(BLAS|DNN|SOLVER|SPARSE|FFT|RAND)_(STATUS|INTERNAL)\w+|"
    r"undefined symbol: cu\w+|Can't find cu\w+|Failed to get cu\w+|NVML_SUCCESS|NVML Shared Library|no way to run \S+|"
    r"Cuda failure '.*?'|Found no NVIDIA driver|\bcuda\w*\.h: No such file|cannot find -lcu\w+|holds only dense tensors"
)


def load(card: Card, keep: Path) -> ctypes.CDLL:
    major, minor = _cuda_version()
    figures = {**asdict(card), "shared_memory": card.shared_memory, "cuda": major * 1000 + minor * 10}
    figures |= {f"multiprocessor_{name}": value for name, value in figures.pop("multiprocessor").items()}
    flags = ["-shared", "-fPIC", "-O2", "-Wl,-soname,libcuda.so.1", *(f"-I{folder}" for folder in _headers(major))]
    flags += [f"-DCARD_{name.upper()}={json.dumps(value)}" for name, value in figures.items()]
    key = hashlib.sha256(_SOURCE.read_bytes() + json.dumps([flags, os.uname().machine]).encode()).hexdigest()
    built = keep / "cards" / f"{key[:24]}.so"
    if not built.exists():
        _build(flags, built)
    try:
        return ctypes.CDLL(str(built), os.RTLD_GLOBAL | os.RTLD_LAZY)
    except OSError as error:
        built.unlink(missing_ok=True)
        raise MachineError(
            f"The virtual GPU's library does not load: {error}",
            "Put --cache-dir on a disk from which programs may run, or pass --gpu none.",
        ) from None


def _cuda_version() -> tuple[int, int]:
    found = _CUDA_VERSION.search(Path(_package("torch"), "version.py").read_text())
    if not found:
        raise UnavailableError("a virtual GPU needs a CUDA build of torch, and this one has no CUDA")
    return int(found[1]), int(found[2])


def _headers(major: int) -> list[Path]:
    """Find CUDA's headers. Its structures change with its version, so the runtime's own headers come first."""
    bundled = _package("triton") / "backends/nvidia/include"
    wheels = [Path(entry, "nvidia", name, "include") for entry in sys.path for name in (f"cu{major}", "cuda_runtime")]
    toolkits = [Path(sys.prefix, "targets", f"{os.uname().machine}-linux"), os.environ.get("CUDA_HOME")]
    for folder in [*wheels, *(Path(root, "include") for root in (*toolkits, "/usr/local/cuda") if root), bundled]:
        header = folder / "cuda_runtime_api.h"
        if header.exists() and re.search(rf"#define CUDART_VERSION +{major}\d\d\d\b", header.read_text("latin-1")):
            return [folder, bundled]
    raise UnavailableError(
        f"a virtual GPU needs CUDA {major}'s headers, from torch's own dependencies or under CUDA_HOME"
    )


def _package(name: str) -> Path:
    spec = find_spec(name)
    if not (spec and spec.origin):
        raise UnavailableError(f"a virtual GPU needs {name}, which is not installed")
    return Path(spec.origin).parent


def _build(flags: list[str], built: Path) -> None:
    compiler = next(filter(None, map(shutil.which, (os.environ.get("CC", "cc"), "gcc", "clang"))), None)
    if compiler is None:
        raise UnavailableError("a virtual GPU needs a C compiler: install gcc, or set CC")
    built.parent.mkdir(parents=True, exist_ok=True)
    partial = built.with_suffix(f".{os.getpid()}")
    done = subprocess.run([compiler, *flags, _SOURCE, "-o", partial], capture_output=True, text=True)
    if done.returncode:
        raise MachineError(
            f"{compiler} cannot build the virtual GPU's library: {done.stderr.strip()[-300:]}",
            "Mend that compiler, set CC to another, or pass --gpu none.",
        )
    partial.replace(built)
