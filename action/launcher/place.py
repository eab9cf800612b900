"""Where `codegen-diff` runs: in a container, or on the runner itself."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from codegen_diff.errors import UsageError
from launcher import images
from launcher.folders import locked
from launcher.images import PROXIES, Role
from launcher.job import ACTION, ActionJob, fingerprint
from launcher.process import Finished, ask, relay

# What would let code under test use the runner's services, or change later steps.
RUNNER_ONLY = re.compile(
    r"ACTIONS_.*|INPUT_.*|GH_TOKEN|GITHUB_(TOKEN|ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)|CODEGEN_DIFF_.*"
)


@dataclass(frozen=True)
class Mount:
    name: str
    path: Path
    writable: bool = True


SCRIPTS = Mount("action", ACTION / "action", writable=False)


@dataclass(frozen=True)
class Launch:
    """What a command may use."""

    mounts: Sequence[Mount]
    """The first is the working directory."""
    env: Mapping[str, str] = field(default_factory=dict)
    gpus: str = ""


class Place(Protocol):
    def path(self, mount: Mount) -> str:
        """Where a command sees `mount`."""

    def tool(self) -> list[str]:
        """The `codegen-diff` command, built if need be."""

    def run(self, command: Sequence[str], launch: Launch) -> Finished: ...


def scratch(job: ActionJob, name: str) -> Mount:
    (job.folder / name).mkdir(exist_ok=True)
    return Mount("tmp", job.folder / name)


def publisher(job: ActionJob) -> Place:
    """Returns a place that works, since even a failure of the engine, the image or their inputs must be posted.

    A project's `image` may be gigabytes, so it is the base only where the default one is out of reach.
    """
    for base in dict.fromkeys(("", job.input("image"))):
        with suppress(UsageError):
            where = choose(job, "publish", base)
            where.tool()
            return where
    return Host(job, "publish")


def choose(job: ActionJob, role: Role, base: str = "") -> Place:
    wanted = job.input("container")
    if wanted == "none":
        return Host(job, role)
    engines = [name for name in ("docker", "podman") if wanted in (name, "auto")]
    for engine in engines:
        if info := ask([engine, "info", "--format", "{{json .}}"], job.env):
            facts = json.loads(info)
            # `docker` is sometimes Podman under another name.
            if "host" in facts:
                return Container(job, role, base, engine, podman=True, rootless=facts["host"]["security"]["rootless"])
            if not facts.get("ServerErrors"):
                rootless = "name=rootless" in (facts.get("SecurityOptions") or [])
                return Container(job, role, base, engine, podman=False, rootless=rootless)
    raise UsageError(
        f"No container engine answers on this runner (tried {' and '.join(engines)}).",
        "Install Docker or Podman, or set `container: none` to run the pull request's code on the runner itself.",
    )


@dataclass(frozen=True)
class Host:
    job: ActionJob
    role: Role

    def path(self, mount: Mount) -> str:
        return str(mount.path)

    def tool(self) -> list[str]:
        requirements = ACTION / "action" / "requirements.txt"
        venv = self.job.kept / "tools" / fingerprint(requirements.read_text(), sys.executable, sys.version)
        python = [str(venv / "bin" / "python"), "-I"]
        with locked(venv):
            if not (venv / "complete").exists():
                for command in (
                    [sys.executable, "-I", "-m", "venv", "--clear", str(venv)],
                    [*python, "-m", "pip", "install", "--quiet", "--no-deps", "--requirement", str(requirements)],
                ):
                    relay(command, self._env()).require("Installing codegen-diff", "The runner needs venv and pip.")
                (venv / "complete").touch()
        return [*python, str(ACTION / "action" / "tool.py")]

    def run(self, command: Sequence[str], launch: Launch) -> Finished:
        return relay(command, {**self._env(), **launch.env}, launch.mounts[0].path, trusted=self.role == "publish")

    def _env(self) -> dict[str, str]:
        kept = {name: value for name, value in self.job.env.items() if not RUNNER_ONLY.fullmatch(name)}
        return kept | self.job.git_env


@dataclass(frozen=True)
class Container:
    job: ActionJob
    role: Role
    base: str
    """The image to build on, if it is not the default."""
    engine: str
    podman: bool
    rootless: bool

    @property
    def name(self) -> str:
        return f"{self.job.folder.name}-{self.role}"

    def path(self, mount: Mount) -> str:
        return f"/{mount.name}"

    def tool(self) -> list[str]:
        self._image()
        return ["codegen-diff"]

    def run(self, command: Sequence[str], launch: Launch) -> Finished:
        image = self._image()
        env = {name: self.job.env[name] for name in PROXIES if name in self.job.env} | dict(launch.env)
        flags = [f"--name={self.name}", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only"]
        flags += ["--pull=never", "--shm-size=2g", f"--workdir={self.path(launch.mounts[0])}"]
        flags += [*self._user(), *self._gpus(launch.gpus)]
        for mount in launch.mounts:
            flags.append(f"--volume={mount.path}:{self.path(mount)}:{'rw' if mount.writable else 'ro'},z")
        # torch wants a user's name, and the image knows none for this id. Values stay off the command line.
        flags += ["--env=HOME=/tmp", "--env=USER=runner", *(f"--env={name}" for name in env)]
        # The shell stays as process 1, to reap what fixtures orphan.
        start = [
            "--entrypoint=bash",
            image,
            "-c",
            'PATH="/tmp/project/bin:/torch/bin:$PATH"; "$@"; exit',
            "-",
            *command,
        ]
        try:
            done = relay([self.engine, "run", *flags, *start], {**self.job.env, **env}, trusted=self.role == "publish")
        finally:
            self.stop()  # with `--rm`, Docker's client loses the exit status when Podman serves its socket
        if done.status == 125:
            done.require(f"`{self.engine} run`", "Check the runner's container engine, and `gpus` if it is set.")
        return done

    def stop(self) -> None:
        # Docker kills at once. Podman would wait ten seconds, which is longer than the runner waits for us.
        ask([self.engine, "kill", self.name], self.job.env)
        ask([self.engine, "rm", "--force", "--volumes", self.name], self.job.env)

    def _user(self) -> list[str]:
        if self.rootless and not self.podman:
            return ["--user=0:0"]  # which is the runner's user outside
        return [f"--user={os.getuid()}:{os.getgid()}", *(["--userns=keep-id"] if self.rootless else [])]

    def _gpus(self, gpus: str) -> list[str]:
        if not gpus:
            return []
        if self.podman:
            # SELinux keeps a labelled container away from the devices. Without SELinux the option does nothing.
            return ["--security-opt=label=disable", *(f"--device=nvidia.com/gpu={each}" for each in gpus.split(","))]
        # Docker reads the value as CSV, and a bare number as a count.
        return ["--gpus=all" if gpus == "all" else f'--gpus="device={gpus}"']

    def _image(self) -> str:
        return images.obtain(self.job, self.engine, self.role, self.base)
