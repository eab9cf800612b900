"""Run a generator's command line on a fixture's YAML and options."""

import io
import os
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stderr
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from codegen_diff.backends.torchgen import hooks
from codegen_diff.errors import FixtureError, UnavailableError
from codegen_diff.probing import probe
from codegen_diff.records.cases import Fixture

# These options would write outside the scratch folder, or write nothing.
_OURS = ("install_dir", "aoti_install_dir", "headeronly_install_dir", "output_dependencies", "dry_run")


def load(module: str, advice: str) -> Callable[[], None]:
    """Return the generator's `main`. A generator that is there and does not import is broken, not missing."""
    if not find_spec("yaml"):
        raise UnavailableError("it needs PyYAML: pip install pyyaml")
    if not (found := probe(f"{module}:main")):
        raise UnavailableError(f"{module} is not installed: {advice}")
    main: Callable[[], None] = getattr(*found)
    return main


def flags_of(fixture: Fixture, scratch: Path) -> dict[str, Any]:
    """Return the fixture's options, with a checked path for each that names a file or holds YAML."""
    flags = {_flag(name): value for name, value in fixture.options.items()}
    for name, value in flags.items():
        if any(ours.startswith(name) for ours in _OURS):  # argparse accepts abbreviations.
            raise FixtureError(f"codegen-diff chooses where the generator writes. Remove the option {name!r}.")
        if name.endswith("_path") and value is not None:
            flags[name] = path_of(value, scratch / f"{name.removesuffix('_path')}.yaml", f"The option {name!r}")
    return flags


def is_selective(fixture: Fixture) -> bool:
    return any("op_registration" in name or "op_selection" in name for name in map(_flag, fixture.options))


def _flag(option: str) -> str:
    return option.lstrip("-").replace("-", "_")


def path_of(given: Any, file: Path, what: str) -> Path:
    """Return the path of the YAML. If `given` is the text itself, write it to `file` first."""
    if isinstance(given, str) and ("\n" in given or ": " in given or given.strip() in ("", "[]")):
        file.write_text(textwrap.dedent(given))
        return file
    if not isinstance(given, (str, os.PathLike)):
        raise FixtureError(f"{what} must be YAML text or a path, not a {type(given).__name__}.")
    # ExecuTorch takes a missing file for an empty one.
    if not Path(given).exists():
        raise FixtureError(f"{what} names {given}, which does not exist. A relative path starts at the repository.")
    return Path(given).absolute()


def aten(part: str) -> Path:
    """Find a file or folder of ATen's sources. A PyTorch checkout has them beside `torchgen`, a wheel inside it."""
    package = Path(str(import_module("torchgen").__file__)).resolve().parent
    folders = [package.parent / "aten/src/ATen", package / "packaged/ATen"]
    folders += [Path(entry, "torchgen/packaged/ATen") for entry in sys.path]
    for folder in folders:
        if (folder / part).exists():
            return folder / part
    raise FixtureError(f"ATen's {part} is neither in torchgen/packaged/ATen nor in aten/src/ATen. Give its path.")


def run(main: Callable[[], None], flags: Mapping[str, Any]) -> dict[str, str]:
    """Run the generator, and return the operator that each piece of the output was generated for."""
    arguments, sys.argv = sys.argv, [main.__module__, *_words(flags)]
    complaint = io.StringIO()
    try:
        with hooks.attributing() as pieces, redirect_stderr(complaint):
            main()
    except SystemExit as error:
        said = complaint.getvalue().strip().splitlines() or [f"it exited with {error.code}"]
        raise FixtureError(f"The generator refused its flags: {said[-1].partition('error: ')[2] or said[-1]}") from None
    finally:
        sys.argv = arguments
    return pieces


def _words(flags: Mapping[str, Any]) -> Iterator[str]:
    for name, value in flags.items():
        if value is not None and value is not False:
            yield "--" + name.replace("_", "-")
            yield from map(str, value if isinstance(value, (list, tuple)) else [] if value is True else [value])
