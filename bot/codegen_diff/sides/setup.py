"""Run a side's `setup` command in an environment of its own, and reuse that while the command's inputs are the same.

The command runs in a private copy of the side, under the tracer. Its inputs are the files of the side that it touched;
its outputs are the environment, and the files that it wrote into the copy.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codegen_diff.cache.layers import Cache, View
from codegen_diff.errors import UsageError
from codegen_diff.pool.process import Worker
from codegen_diff.pool.side import Side
from codegen_diff.records.protocol import EVERY_GROUP, Target, Trace, WorkerConfig
from codegen_diff.store import digest

_TIMEOUT = 6 * 3600
_OUTPUTS = "outputs.json"
_SETTLE = 0.05


@dataclass(frozen=True)
class Built:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "env" / "bin" / "python"

    @property
    def source(self) -> Path:
        """The copy of the side that was built. An editable install points here."""
        return self.folder / "source"

    @property
    def packages(self) -> Path:
        return next((self.folder / "env" / "lib").glob("python*/site-packages"))

    def link_outputs(self, root: Path) -> None:
        """Link what the command wrote beside the sources, such as an extension built in place, into `root`."""
        for output in json.loads((self.folder / _OUTPUTS).read_text()):
            (root / output).parent.mkdir(parents=True, exist_ok=True)
            (root / output).unlink(missing_ok=True)
            (root / output).symlink_to(self.source / output)


def build(side: Side, command: str, folder: Path, cached: bool) -> Built:
    """Run `command` in a new environment over the side's interpreter, or return a cached one that still holds."""
    cache, view = Cache(folder), View(side, side.root)
    key = digest(json.dumps(["setup", command, side.interpreter.fingerprint, sorted(side.env.items())]).encode())
    environments = folder / "environments"
    found = cache.find(key, view) if cached else None
    stored = environments / found.result.decode() if found else None
    if stored and (stored / _OUTPUTS).is_file():
        stored.touch()
        return Built(stored)

    environments.mkdir(exist_ok=True)
    built = Built(Path(tempfile.mkdtemp(dir=environments, prefix="env")))
    try:
        shutil.copytree(side.root, built.source, symlinks=True)
        _create_environment(side, built)
        time.sleep(_SETTLE)  # The pauses let a file's time tell the copy from an output.
        started_ns = time.time_ns()
        time.sleep(_SETTLE)
        trace = _run(side, command, built)
        written = (path for path in _files(built.source) if path.lstat().st_ctime_ns > started_ns)
        outputs = [str(path.relative_to(built.source)) for path in written]
        (built.folder / _OUTPUTS).write_text(json.dumps(outputs))
    except BaseException:
        shutil.rmtree(built.folder, ignore_errors=True)
        raise
    if layer := cache.layer(_inputs(trace, built.source, side.root), view, started_ns):
        cache.keep(key, view, [layer], built.folder.name.encode())
    cache.close()
    return built


def _create_environment(side: Side, built: Built) -> None:
    """Create a virtual environment that also sees the interpreter's packages, so only what differs is installed."""
    below = [entry for entry in side.interpreter.path if entry.endswith("-packages")]
    has_pip = any(Path(entry, "pip").is_dir() for entry in below)
    create = [side.interpreter.executable, "-I", "-m", "venv", *["--without-pip"] * has_pip, str(built.folder / "env")]
    done = subprocess.run(create, env=side.env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UsageError(
            f"No virtual environment could be made for `setup`: {(done.stdout + done.stderr).strip()[-500:]}",
            f"Install the venv and pip modules for {side.interpreter.executable}.",
        )
    (built.packages / "zz-codegen-diff.pth").write_text("".join(f"{entry}\n" for entry in below))
    # Without these, the `pip` on PATH would install into the user's own environment.
    for name in ("pip", "pip3"):
        built.python.with_name(name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(built.python))} -m pip "$@"\n')
        built.python.with_name(name).chmod(0o755)


def _run(side: Side, command: str, built: Built) -> Trace:
    env = {name: value for name, value in side.env.items() if name not in ("UV_SYSTEM_PYTHON", "UV_PYTHON")}
    env |= side.variables_at(built.source)
    env["VIRTUAL_ENV"] = env["UV_PROJECT_ENVIRONMENT"] = str(built.folder / "env")
    env["PATH"] = os.pathsep.join([str(built.python.parent), env.get("PATH", os.defpath)])
    config = WorkerConfig(
        target=Target(side.settings.cpu_isa, side.settings.threads, "none"),
        scratch=str(Path(tempfile.mkdtemp(prefix="codegen-diff-")).resolve()),
        keep=str(built.folder),
        command=f"cd {shlex.quote(str(built.source))} || exit\n{command}",
    )
    worker = Worker(str(built.python), env, config)
    try:
        worker.server.wait(_TIMEOUT)
        if not worker.server.ready:
            log = "\n".join(worker.server.tail.decode(errors="replace").splitlines()[-40:])
            raise UsageError(
                f"`setup` failed on {side.name}: {command}\nThe end of its log:\n{log}",
                "Mend that command. It runs at the root of a copy of that side, in a new virtual environment.",
            )
        return worker.trace(EVERY_GROUP)
    finally:
        worker.close()
        worker.release()


def _inputs(trace: Trace, source: Path, root: Path) -> Trace:
    """Return what the command touched of its copy, as paths of the side. With no trace, return all of the side."""
    if not trace.complete:
        files = list(_files(root))
        return Trace([str(file) for file in files], [str(root), *{str(file.parent) for file in files}])

    def in_side(paths: list[str]) -> list[str]:
        inside = (path[len(str(source)) :] for path in paths if f"{path}/".startswith(f"{source}/"))
        return [f"{root}{rest}" for rest in inside if not rest.startswith("/.git/")]

    return Trace(in_side([*trace.paths, *trace.indirect]), in_side(trace.listed))


def _files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        yield from (Path(parent, name) for name in (*names, *links))
