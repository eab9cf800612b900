"""Run a checkout's Python packages over an installed wheel, with no build.

The overlay is a folder of links that comes first on the path: `torch/_inductor` leads into the checkout, and the rest
of `torch/` to the wheel. So torch sees one ordinary tree, in helper processes too, and Dynamo's rules about which
files are torch's own still hold.
"""

import hashlib
import shutil
import tempfile
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.pool.side import Interpreter, Overlay
from codegen_diff.settings.registry import Settings

# PyTorch's checkout holds these beside `torch/`. Only the wheel's copies fit the wheel's native code.
_WHEEL_PACKAGES = ("torch", "torchgen", "functorch")


def build(root: Path, side: str, settings: Settings, interpreter: Interpreter, cache: Path) -> Overlay | None:
    if not settings.overlay:
        return None
    own = {Path(*package.split(".")): _in_checkout(root, side, settings, package) for package in settings.overlay}
    tops = {path.parts[0] for path in own} | set(_WHEEL_PACKAGES)
    installed = {top: found for top in sorted(tops) if (found := _installed(interpreter, top))}
    for path in own:
        if len(path.parts) > 1 and path.parts[0] not in installed:
            raise UsageError(
                f"overlay names a part of {path.parts[0]}, which is not installed for {interpreter.executable}.",
                "Install a release of it that is close to this checkout.",
            )
    # The folder is the same on every run, since precompiled headers are kept by their paths.
    identity = repr((root, own, installed, interpreter.fingerprint))
    folder = cache / "overlays" / hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        targets = {path: root / source for path, source in own.items()}
        for name, source in {**installed, **{path.name: root for path in own if len(path.parts) == 1}}.items():
            _link(draft, Path(name), source, targets)
        try:
            draft.rename(folder)
        except OSError:  # Another run was quicker.
            shutil.rmtree(draft)
    folder.touch()
    return Overlay(
        folder,
        {str(folder / path.with_name(source.name)): str(source) for path, source in own.items()},
        {str(folder / top): str(source) for top, source in installed.items()},
    )


def _link(folder: Path, path: Path, installed: Path, own: dict[Path, Path]) -> None:
    if source := own.get(path.with_suffix("") if path.suffix == ".py" else path):
        if not (link := folder / path.with_name(source.name)).is_symlink():
            link.symlink_to(source)
    elif below := {other.parts[len(path.parts)] for other in own if other != path and other.is_relative_to(path)}:
        (folder / path).mkdir()
        for name in below | ({entry.name for entry in installed.iterdir()} if installed.is_dir() else set()):
            _link(folder, path / name, installed / name, own)
    else:
        (folder / path).symlink_to(installed)


def _in_checkout(root: Path, side: str, settings: Settings, package: str) -> Path:
    for entry in settings.pythonpath:
        path = Path(entry, *package.split("."))
        for candidate in (path, path.with_suffix(".py")):
            if (root / candidate).exists():
                return candidate
    raise UsageError(
        f"overlay names {package}, but {side} has no such package under {', '.join(settings.pythonpath)}.",
        "Correct the name, or add the folder that holds it to pythonpath.",
    )


def _installed(interpreter: Interpreter, package: str) -> Path | None:
    folders = (Path(entry, package) for entry in interpreter.path)
    return next((folder for folder in folders if (folder / "__init__.py").is_file()), None)
