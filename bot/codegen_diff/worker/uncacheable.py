"""Notice when a job's result may rest on something that no trace shows, so that it is never cached."""

import re
import sys
from pathlib import Path
from types import FrameType
from typing import Any

from codegen_diff.harness.places import is_installed
from codegen_diff.harness.usage import functions

_STARTS = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty"})
_COMPILERS = re.compile(r"(?:torch\.(?:_inductor|_dynamo|_utils_internal|cuda)|triton|torchgen|codegen_diff)(?:\.|$)")
_CHANCE = re.compile(
    rb"\b(?:urandom|SystemRandom|getpid|default_rng\(\)|Random\(\)|seed\(\))"
    rb"|^\s*(?:import|from)\s[^\n#]*\b(?:time|datetime|secrets|uuid)\b",
    re.MULTILINE,
)

noticed = False


def watch(fixture_file: Path | None) -> None:
    """Notice a fixture file that reads the clock or real entropy, and any project code that starts a process."""
    global noticed
    noticed = bool(fixture_file and _CHANCE.search(functions.read_untraced(fixture_file)))
    sys.addaudithook(_audit)


def _audit(event: str, _: tuple[Any, ...]) -> None:
    global noticed
    if event in _STARTS and not _is_probe(sys._getframe(1)):
        noticed = True


def _is_probe(frame: FrameType | None) -> bool:
    """Return whether the compiler started the process, or an installed package did while it was being imported."""
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in sys.stdlib_module_names:
        frame = frame.f_back
    if frame and _COMPILERS.match(str(frame.f_globals.get("__name__"))):
        return True
    while frame and (is_installed(frame.f_code.co_filename) or frame.f_code.co_filename.startswith("<")):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False
