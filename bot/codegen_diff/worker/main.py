"""The controller starts this script as `python main.py SERVER_FD SUPERVISOR_FD CONFIG_JSON`."""

import importlib.util
import sys
from pathlib import Path


def _load_package() -> None:
    """Make `codegen_diff` importable without exposing the packages that are installed beside it."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("codegen_diff", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


if __name__ == "__main__":
    _load_package()
    from codegen_diff.worker.startup import start

    arguments = sys.argv[1:]
    del sys.argv[1:]
    start(*arguments)
