"""Exits with status 1 and says why, if the NVIDIA driver is too old for this interpreter's torch."""

import ctypes
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

# NVIDIA's release notes give the oldest driver for each major version of CUDA.
_OLDEST_DRIVER = {12: 525, 13: 580}


def main() -> str | None:
    """Where there is no torch or no driver, the comparison has its own words for that."""
    if not (torch := find_spec("torch")) or not torch.origin:
        return None
    try:
        built = runpy.run_path(str(Path(torch.origin).with_name("version.py")))
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    supported = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(supported))
    needed = int((built.get("cuda") or "0").partition(".")[0])
    major, minor = divmod(supported.value // 10, 100)
    if not 0 < major < needed:
        return None
    oldest = f"driver {_OLDEST_DRIVER[needed]} or newer" if needed in _OLDEST_DRIVER else "a newer driver"
    return (
        f"torch {built['__version__']} is built for CUDA {built['cuda']} and needs {oldest}, "
        f"but this runner's driver stops at CUDA {major}.{minor}."
    )


if __name__ == "__main__":
    sys.exit(main())
