"""Note the modules that a side's own code asks for in vain, by `import` or by `importlib`."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType

from codegen_diff.harness.reach import files
from codegen_diff.records.reach import ImportMiss

_MACHINERY = ("importlib", "_frozen_importlib", "_frozen_importlib_external")
_HOOKS = ("find_spec", "get_code")
_missed: set[ImportMiss] = set()


def watch() -> None:
    sys.meta_path.append(_LastFinder())


def note(module: str) -> None:
    """Note that `module` may fail to import, if the code that asked for it is the side's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_machinery(frame):
        frame = frame.f_back
    if frame and (file := files.name(frame.f_code.co_filename)):
        _missed.add(ImportMiss(file, frame.f_lineno, module))


def packages() -> set[str]:
    """Return the top-level packages that the side's own code has been the first to ask for."""
    return {miss.module.partition(".")[0] for miss in _missed}


def so_far() -> list[ImportMiss]:
    """Return the noted imports of the modules that are still not loaded."""
    return sorted(miss for miss in _missed if sys.modules.get(miss.module) is None)


def _is_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _MACHINERY or frame.f_code.co_name in _HOOKS


class _LastFinder:
    """Python asks this only for a module that no finder before it has found."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                return spec
        note(name)
        return None
