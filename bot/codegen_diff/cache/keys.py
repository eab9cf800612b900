"""All that a result depends on besides the files that its job touched."""

import json
import os
import shutil
from dataclasses import asdict
from functools import cache
from pathlib import Path

from codegen_diff import devices
from codegen_diff.pool.requests import Request
from codegen_diff.pool.side import Side
from codegen_diff.resources import package_digest
from codegen_diff.store import digest


def of_side(side: Side) -> str:
    overlay = sorted(side.overlay.own.values()) if side.overlay else []
    own = [side.interpreter.fingerprint, sorted(side.env.items()), side.pythonpath, side.redirected, overlay]
    return digest(json.dumps([_host(), own, sorted(side.options.items())]).encode())


def of_job(side: str, request: Request, salt: object) -> str:
    """Return the key of a job. `side` is the result of `of_side`."""
    file = request.file
    source = [file.path, file.name, file.tests, file.suite == request.side.root]
    case = [request.case, request.unshared_configs, request.test_run, request.is_apart]
    return digest(json.dumps([side, request.action, source, case, request.variables, _machine(request), salt]).encode())


def of_graphs(request: Request) -> str:
    """Digest what the code of a job's graphs depends on, apart from the graphs and the state of its process."""
    side = request.side
    started_with = [sorted(side.env.items()), request.variables]
    return digest(json.dumps([_host(), side.interpreter.fingerprint, started_with, _machine(request)]).encode())


def _host() -> list[object]:
    # No trace shows that a project asked for the cores, as it may to choose its thread count.
    return [package_digest(), _native_compilers(), os.cpu_count(), len(os.sched_getaffinity(0))]


def _machine(request: Request) -> list[object]:
    return [asdict(request.target), devices.vendor().gpu_name() if request.target.gpu == "real" else None]


@cache
def _native_compilers() -> list[str]:
    """Identify the C++ and C compilers. The C compiler counts because a virtual card skips its cases without one."""
    found = map(shutil.which, (os.environ.get("CXX", "g++"), os.environ.get("CC", "cc"), "gcc", "clang"))
    return [f"{Path(path).resolve()} {Path(path).stat().st_size}" for path in found if path]
