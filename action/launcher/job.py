"""One use of the Action: its inputs, its event and its folders."""

import hashlib
import json
import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from codegen_diff.errors import UsageError, suggest
from codegen_diff.github.event import read_event

ACTION = Path(__file__).resolve().parents[2]
INPUTS = ("base", "head", "args", "step", "container", "image", "torch", "gpus", "install")
CHOICES = {"step": ("all", "start", "compare", "publish"), "container": ("auto", "docker", "podman", "none")}
PRIVILEGED = ("pull_request_target", "workflow_run")
LARGEST_REPORT = 256 << 20


def fingerprint(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def blocks(report: dict[str, Any]) -> bool:
    """Tells whether the gate fails whatever the label says. Only the publisher knows whether there is one."""
    return any(condition not in ("worse", "changed") for condition in report.get("failed_on") or [])


@dataclass(frozen=True)
class ActionJob:
    env: Mapping[str, str]
    folder: Path
    """This use's own, under RUNNER_TEMP."""

    @classmethod
    def start(cls, env: Mapping[str, str]) -> "ActionJob":
        """Make the folder, and leave the inputs there for the later steps."""
        job = cls(env, Path(tempfile.mkdtemp(prefix="codegen-diff.", dir=env["RUNNER_TEMP"])))
        job.out.mkdir()
        inputs = {name: env.get(f"INPUT_{name.upper()}", "").strip() for name in INPUTS}
        (job.folder / "inputs.json").write_text(json.dumps(inputs))
        return job

    def input(self, name: str) -> str:
        return self._inputs.get(name) or CHOICES.get(name, ("",))[0]

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return dict(json.loads((self.folder / "inputs.json").read_bytes()))

    @property
    def event(self) -> str:
        return self.env["GITHUB_EVENT_NAME"]

    @cached_property
    def payload(self) -> dict[str, Any]:
        return read_event(self.env)

    @property
    def default_branch(self) -> str:
        return str(self.payload.get("repository", {}).get("default_branch", "main"))

    @property
    def workspace(self) -> Path:
        return Path(self.env["GITHUB_WORKSPACE"])

    @property
    def out(self) -> Path:
        return self.folder / "out"

    @cached_property
    def git_env(self) -> dict[str, str]:
        """The variables under which git trusts the workspace, which in a job's container belongs to another user.

        Ubuntu 22.04's git takes `safe.directory` only from a file, and so does every release for a local clone.
        """
        if not self.workspace.exists() or self.workspace.stat().st_uid == os.geteuid():
            return {}
        own = self.env.get("GIT_CONFIG_GLOBAL", "~/.gitconfig" if self.env.get("HOME") else os.devnull)
        file = self.folder / "gitconfig"
        file.write_text(f"[include]\npath = {json.dumps(own, ensure_ascii=False)}\n[safe]\ndirectory = *\n")
        return {"GIT_CONFIG_GLOBAL": str(file)}

    @property
    def kept(self) -> Path:
        """For what a self-hosted runner keeps from job to job."""
        return Path(self.env["RUNNER_TOOL_CACHE"]) / "codegen-diff"

    @property
    def args(self) -> list[str]:
        try:
            return shlex.split(self.input("args"))
        except ValueError as error:
            raise UsageError(f"Cannot split `args`: {error}.", "Quote it as for a shell.") from error

    @property
    def variables(self) -> dict[str, str]:
        """The step's variables that CODEGEN_DIFF_ENV lets into the container."""
        return {name: self.env[name] for name in self.env.get("CODEGEN_DIFF_ENV", "").split() if name in self.env}

    @property
    def recipe(self) -> list[str]:
        """The inputs that decide how two commits are compared."""
        return [self.input(name) for name in ("args", "container", "image", "torch", "gpus", "install")]

    @property
    def variant(self) -> str:
        """Tells this job from the others of a run or matrix, and is the same from run to run."""
        return fingerprint(self.env.get("GITHUB_JOB", ""), self.env.get("CODEGEN_DIFF_MATRIX", ""), *self.recipe)

    def validate(self) -> None:
        for name, choices in CHOICES.items():
            if (value := self.input(name)) not in choices:
                raise UsageError(f"`{name}` cannot be {value!r}.", suggest(value, choices))
        for name in ("base", "head", "image", "gpus"):
            if (value := self.input(name)).startswith("-") or len(value.split()) > 1:
                raise UsageError(f"`{name}` cannot be {value!r}.", "Give one word that does not start with `-`.")
        if not re.fullmatch(r"([0-9]+\.[0-9]+\.[0-9]+(\+(cu[0-9]+|cpu))?)?", value := self.input("torch")):
            fix = "Give a full version, such as 2.11.0, or one with its CUDA build, such as 2.11.0+cu128."
            raise UsageError(f"`torch` cannot be {value!r}.", fix)
        for name in ("image", "torch"):
            if self.input("container") == "none" and self.input(name):
                raise UsageError(f"`{name}` has no effect with `container: none`.", "Remove one of them.")
        if self.input("step") in ("all", "compare") and self.event in PRIVILEGED:
            raise UsageError(
                f"Refusing to run a pull request's code under `{self.event}`, which holds secrets and write access.",
                "Compare under `pull_request`, and use `step: publish` under `workflow_run`.",
            )

    def report(self) -> dict[str, Any] | None:
        """Returns the report in `out`, checked enough for the Action's outputs. The publisher makes the full check."""
        path = self.out / "report.json"
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            if not (self.out / "error.txt").exists() and path.stat().st_size <= LARGEST_REPORT:
                report: dict[str, Any] = json.loads(path.read_bytes())
                known = report["verdict"] in ("failed", "changed", "incomplete", "unchanged")
                if known and all(case["status"] for case in report["cases"]):
                    return report
        return None

    def record(self, error: UsageError) -> None:
        """Leave `error` where the publisher looks for it, unless an earlier one is there."""
        path = self.out / "error.txt"
        if not (path.is_symlink() or path.exists()):
            path.write_text(f"{error}\n", encoding="utf-8")
