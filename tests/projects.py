"""A scratch git repository, and the real command line to run on it."""

import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "tests" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "tests@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}
# `make test-versions` points this at interpreters that hold other releases of torch.
PYTHON = os.environ.get("CODEGEN_DIFF_TEST_PYTHON", sys.executable)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def report(self):
        assert (self.out / "report.json").exists(), self.stderr
        return json.loads((self.out / "report.json").read_text())

    @property
    def statuses(self):
        """By fixture name, for fixtures that have one case."""
        return {case["fixture"]: case["status"] for case in self.report["cases"]}

    def case(self, part):
        """The one case with that fixture name or, failing that, with `part` in its id."""
        cases = self.report["cases"]
        (found,) = [case for case in cases if case["fixture"] == part] or [c for c in cases if part in c["id"]]
        return found


class Project:
    def __init__(self, root, cache):
        self.root = Path(root)
        self.cache = cache
        self.runs = 0
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        command = ["git", "-c", "protocol.file.allow=always", *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.root, env={**os.environ, **GIT_ENV}, text=True).strip()

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(
                    content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
                )

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def command(self, name, *arguments):
        """The words of a command, and its --out folder."""
        self.runs += 1
        out = self.root.with_name(f"{self.root.name}-out{self.runs}")
        words = [sys.executable, "-I", "-m", "codegen_diff", name]
        if name in ("compare", "check", "show", "list", "bisect", "log", "init"):
            words += ["--cache-dir", str(self.cache), "--python", PYTHON]
        if name in ("compare", "merge", "log"):
            words += ["--out", str(out)]
        return [*words, *map(str, arguments)], out

    def run(self, name, *arguments, env=None):
        words, out = self.command(name, *arguments)
        variables = {**os.environ, **GIT_ENV, **(env or {})}
        done = subprocess.run(words, cwd=self.root, env=variables, capture_output=True, text=True, timeout=1800)
        return Run(done.returncode, done.stdout, done.stderr, out)

    def commit_sides(self, files):
        """Commit base and then head. In the files' text, `<<old|new>>` stands for a part that differs."""
        for side in (1, 2):
            self.commit({name: re.sub(r"(?s)<<(.*?)\|(.*?)>>", rf"\{side}", text) for name, text in files.items()})


def is_installed(package):
    """Whether the worker's interpreter has it."""
    return not subprocess.call(
        [PYTHON, "-c", f"from importlib.util import find_spec; exit(not find_spec({package!r}))"]
    )


def has_torch(release):
    """Whether the worker's interpreter has that release, such as `2.9`."""
    script = "from importlib.metadata import version; print(version('torch'))"
    return subprocess.check_output([PYTHON, "-c", script], text=True).startswith(f"{release}.")


def environment(folder):
    """A virtual environment that sees the test interpreter's torch. Returns its interpreter and site folder."""
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", folder], check=True)
    below = subprocess.check_output([PYTHON, "-c", "import site; print(site.getsitepackages()[0])"], text=True)
    packages = next(Path(folder, "lib").glob("python*/site-packages"))
    (packages / "below.pth").write_text(below)
    return Path(folder, "bin", "python"), packages
