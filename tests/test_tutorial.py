"""The tutorial's commands run as they are written, and print what it quotes."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from projects import GIT_ENV, PYTHON

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
STEP = re.compile(r"^```sh\n(.*?)^```(?:(?:(?!^```).)*^```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
END_OF_STEP = "-- end of step --"


def pattern(quoted):
    """Match the quoted words in a row, however they are wrapped. A `…` stands for any text."""
    parts = (re.escape(" ".join(part.split())) for part in quoted.split("…"))
    return re.compile(r"(?:^| )" + ".*".join(parts) + r"(?: |$)")


@pytest.mark.compiler
@pytest.mark.long
@pytest.mark.skipif(sys.executable != PYTHON, reason="the tutorial quotes the figures of the pinned torch")
def test_the_tutorial_prints_what_it_quotes(tmp_path, cache_dir):
    (install, _), *steps = STEP.findall(TUTORIAL.read_text())
    assert "pip install ." in install
    installed = f'codegen-diff() {{ {shlex.quote(sys.executable)} -m codegen_diff "$@"; }}\n'
    # A step that prints its exit status is meant to fail. In any other, a failing command ends the script.
    script = installed + "".join(
        f"set {'+e' if '$?' in commands else '-e'}\n{commands}echo '{END_OF_STEP}'\n" for commands, _ in steps
    )
    variables = {**os.environ, **GIT_ENV, "XDG_CACHE_HOME": str(cache_dir)}

    run = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    outputs = run.stdout.split(END_OF_STEP)[:-1]
    assert sum(bool(quoted) for _, quoted in steps) == TUTORIAL.read_text().count("```text") > 0
    for (_, quoted), output in zip(steps, outputs, strict=True):
        assert not quoted or pattern(quoted).search(" ".join(output.split())), output
    assert all((tmp_path / "tiny/codegen-diff-out" / name).exists() for name in ("comment.md", "report.html"))
