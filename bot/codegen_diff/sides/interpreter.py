"""Describe a Python interpreter and its packages without importing any of them."""

import hashlib
import json
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from codegen_diff import backends
from codegen_diff.errors import UsageError
from codegen_diff.pool.side import Interpreter

_PROBE = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import json, os, site
from importlib.util import find_spec
torch = find_spec("torch")
print()
print(json.dumps({
    "version": list(sys.version_info[:3]),
    "path": sys.path,
    "folders": [*site.getsitepackages(), site.getusersitepackages(), os.path.dirname(os.__file__)]
    + [entry for entry in sys.path if entry.endswith(("/site-packages", "/dist-packages"))],
    "torch": torch and torch.origin,
}))
"""
_OLDEST_TORCH = (2, 9)


def inspect(python: str, env: Mapping[str, str], checkout: Path, needs_torch: bool = True) -> Interpreter:
    found = shutil.which(str(Path(python, "bin", "python")) if Path(python).is_dir() else python)
    if found is None:
        raise UsageError(f"There is no Python interpreter at {python}.", "Give the path of one that has torch.")
    # The path is not resolved, since a virtual environment's interpreter is a link to one that lacks its packages.
    executable = str(Path(found).absolute())
    try:
        done = subprocess.run([executable, "-c", _PROBE], env=env, cwd="/", capture_output=True, timeout=60, check=True)
        facts = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        said = (getattr(error, "stderr", None) or str(error).encode()).decode(errors="replace").strip()[-300:]
        raise UsageError(f"{python} does not run as Python 3: {said}", "Give the path of one that has torch.") from None
    if facts["version"] < [3, 10]:
        raise UsageError(
            f"{python} is Python {facts['version'][0]}.{facts['version'][1]}.", "Use Python 3.10 or newer."
        )
    if needs_torch and not facts["torch"]:
        raise UsageError(
            f"torch is not installed for {executable}.",
            "Install it there, or name your project's interpreter with --python.",
        )

    folders = tuple(str(Path(folder).resolve()) for folder in facts["folders"])
    versions = {"python": ".".join(map(str, facts["version"]))}
    digest = hashlib.sha256(json.dumps([executable, facts]).encode())
    for entry in map(Path, reversed(facts["path"])):
        # What the path holds of the checkout is each side's own, and is traced as such.
        if entry.is_dir() and (str(entry.resolve()) in folders or not entry.resolve().is_relative_to(checkout)):
            files = sorted(file for file in entry.iterdir() if file.name != "__pycache__")
            digest.update(json.dumps([file.name for file in files]).encode())
            digest.update(b"".join(file.read_bytes() for file in files if file.suffix == ".pth" and file.is_file()))
            versions |= _versions([file.stem for file in files if file.suffix == ".dist-info"])
    release = tuple(int(part) for part in versions.get("torch", "").split(".")[:2] if part.isdigit())
    if needs_torch and len(release) == 2 and release < _OLDEST_TORCH:
        raise UsageError(
            f"{executable} has torch {versions['torch']}, and codegen-diff needs 2.9 or newer.",
            "Upgrade torch there, or name another interpreter with --python.",
        )
    return Interpreter(executable, tuple(facts["path"]), folders, dict(sorted(versions.items())), digest.hexdigest())


def _versions(distributions: list[str]) -> dict[str, str]:
    patterns = {"torch": "torch"} | {name: backends.traits(name).distribution for name in backends.NAMES}
    return {
        generator: version
        for name, _, version in (distribution.partition("-") for distribution in distributions)
        for generator, pattern in patterns.items()
        if pattern and re.fullmatch(pattern, name)
    }
