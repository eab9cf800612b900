"""The environment variables that a worker runs under."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from codegen_diff.records.protocol import COMPILER_VARIABLE, HARMLESS_VARIABLE

_PYTHON = r"PYTHON(?!HOME$|USERBASE$|NOUSERSITE$).*|PYTEST_.*|COV(ERAGE|_CORE)_.*"
_SECRETS = r"GITHUB_.*|GH_.*|ACTIONS_.*|INPUT_.*|SSH_.*"
# These differ from one terminal or CI job to the next. Every variable that is kept is part of the cache's keys, and
# these are dropped so that nothing can depend on them.
_VOLATILE = (
    r"_|OLDPWD|PWD|SHLVL|HOSTNAME|TE?MP(DIR)?|(COLOR)?TERM.*|COLUMNS|LINES|LS_COLORS|(NO|FORCE)_COLOR|PS\d|TMUX.*|STY|"
    r"WINDOW.*|(WAYLAND_)?DISPLAY|DBUS_.*|XDG_(SESSION.*|RUNTIME_DIR|VTNR)|VSCODE_.*|GIT_.*|MAKE(FLAGS|LEVEL)|MFLAGS|"
    r"RUNNER_.*|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_.*|Image(OS|Version)|CODEGEN_DIFF_.*"
)
# The compiler's settings are among them, since a case's output must not depend on the shell that it was started from.
_DROPPED = re.compile("|".join((COMPILER_VARIABLE.pattern, _PYTHON, _SECRETS, _VOLATILE)))


def inherited(checkout: Path) -> tuple[dict[str, str], list[str]]:
    """Return the variables that workers inherit, and the folders of `checkout` on PYTHONPATH, relative to it."""
    variables = {name: value for name, value in os.environ.items() if not _DROPPED.fullmatch(name)}
    entries = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    own = [entry for entry in entries if entry.is_relative_to(checkout) and "site-packages" not in entry.parts]
    if others := [str(entry) for entry in entries if entry not in own]:
        variables["PYTHONPATH"] = os.pathsep.join(others)
    pins = {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
    return variables | pins, [str(entry.relative_to(checkout)) for entry in own]


def leading_into(checkout: Path, variables: Mapping[str, str], commits: Sequence[Path]) -> dict[str, list[str]]:
    """Find the variables that name a path of `checkout`, and split each one's value where `checkout` stands.

    Only a path that one of the folders in `commits` has too counts, which leaves out a virtual environment or a cache.
    `CFLAGS="-I/repo/include -O2"` gives `["-I", "/include -O2"]`.
    """
    # A shell's $PWD may reach the checkout through a link.
    logical = Path(os.environ.get("PWD", checkout))
    aliases = {checkout, *(folder for folder in (logical, *logical.parents) if folder.resolve() == checkout)}
    root = re.compile(rf"(?:{'|'.join(re.escape(str(alias)) for alias in aliases)})(?=(/[^:,;\"']*|)(?![\w.-]))")

    def mark(found: re.Match[str]) -> str:
        paths = {found[1], found[1].partition(" ")[0]}
        starts = re.search(r"(?:^|[^\w/.-])(?:-\w+|//)?\Z", found.string[: found.start()])
        committed = any(os.path.lexists(f"{commit}{path}") for commit in commits for path in paths)
        return "\0" if starts and committed else found[0]

    marked = {name: root.sub(mark, value) for name, value in variables.items() if name not in ("HOME", "PYTHONPATH")}
    return {name: value.split("\0") for name, value in sorted(marked.items()) if "\0" in value}


def dropped_compiler_settings() -> list[str]:
    """Name the variables that the user has set, that could change generated code, and that no case will see."""
    return sorted(
        name for name in os.environ if COMPILER_VARIABLE.fullmatch(name) and not HARMLESS_VARIABLE.fullmatch(name)
    )
