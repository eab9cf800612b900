"""Running programs, none of which gets to speak to the runner."""

import os
import subprocess
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.render.text import plain

LONGEST_LINE = 10_000


@dataclass(frozen=True)
class Finished:
    status: int
    tail: str
    """The last lines of its output."""

    def require(self, what: str, fix: str) -> None:
        if self.status:
            raise UsageError(f"{what} failed with status {self.status}.", f"{fix}\n\n{self.tail}")


@contextmanager
def group(title: str) -> Iterator[None]:
    """Folds what the block prints under `title` in the log."""
    print(f"::group::{title}", flush=True)
    try:
        yield
    finally:
        print("::endgroup::", flush=True)


def relay(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path | None = None,
    *,
    stdin: Path = Path(os.devnull),
    trusted: bool = False,
) -> Finished:
    """Run `command` and copy its output to the log. Unless it is `trusted`, workflow commands are defused."""
    tail: deque[str] = deque(maxlen=15)
    with (
        stdin.open() as given,
        subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        assert process.stdout
        try:
            for chunk in iter(partial(process.stdout.readline, -1 if trusted else LONGEST_LINE), ""):
                line = chunk.rstrip("\n")
                print(line if trusted else plain(line), flush=True)
                tail.append(line[:200])
        except BaseException:
            process.kill()
            raise
    return Finished(process.returncode, "\n".join(tail))


def ask(command: Sequence[str], env: Mapping[str, str], allowed: Sequence[int] = (0,)) -> str | None:
    """What `command` prints, or None if it fails or is not installed."""
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=600)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="surrogateescape").strip() if done.returncode in allowed else None
