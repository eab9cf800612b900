"""The Action's images: a release's are pulled by digest, and any other is built."""

import hashlib
import json
import platform
from functools import cache
from typing import Literal

from codegen_diff.github import runner
from launcher.cache import is_idle
from launcher.job import ACTION, ActionJob, fingerprint
from launcher.process import ask, group, relay

Role = Literal["compare", "publish"]
"""Also the stage of the Dockerfile. Only `publish` is trusted."""

PINS = ACTION / "action" / "images.json"
"""The release workflow writes this file."""
PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def obtain(job: ActionJob, engine: str, role: Role, base: str) -> str:
    """Returns the tag of the image for `role`. The runner may already have one made from the same files and `base`."""
    if base and not identify(job, engine, base):
        pulled = relay([engine, "pull", "--quiet", base], job.env)
        pulled.require(f"Pulling {base}", "Check `image`, and log in to its registry in an earlier step.")
    version = f"{role}-{fingerprint(sources(), identify(job, engine, base) if base else '')}"
    tag = f"codegen-diff:{version}"
    stamps = job.kept / "images" / engine
    stamps.mkdir(parents=True, exist_ok=True)
    (stamps / version).touch()
    if not identify(job, engine, tag):
        for stamp in filter(is_idle, list(stamps.iterdir())):
            ask([engine, "rmi", f"codegen-diff:{stamp.name}"], job.env)
            stamp.unlink(missing_ok=True)
        if base or not _pull_release(job, engine, role, tag):
            _build(job, engine, role, base, tag)
    return tag


def identify(job: ActionJob, engine: str, image: str) -> str:
    """Returns the image's id, or nothing if the runner lacks it."""
    return ask([engine, "image", "inspect", "--format={{.Id}}", image], job.env) or ""


@cache
def sources() -> str:
    """Returns a digest of the Action's code and of all that goes into its images."""
    paths = [ACTION / "Dockerfile", ACTION / "pyproject.toml"]
    paths += [path for folder in ("action", "bot", "fixtures", "workflows") for path in (ACTION / folder).rglob("*")]
    digest = hashlib.sha256()
    for path in sorted(paths):
        if path.is_file() and path != PINS and "__pycache__" not in path.parts:
            digest.update(f"{path.relative_to(ACTION)}\0{path.stat().st_size}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def pin(images: dict[str, str]) -> None:
    """Records the release's images by role, with what they were made from and for."""
    PINS.write_text(json.dumps({"sources": sources(), "machine": platform.machine(), **images}, indent=2) + "\n")


def _pull_release(job: ActionJob, engine: str, role: Role, tag: str) -> bool:
    pins = json.loads(PINS.read_bytes()) if PINS.exists() else {}
    if (pins.get("sources"), pins.get("machine")) != (sources(), platform.machine()):
        return False
    print(f"Pulling {pins[role]}", flush=True)
    if relay([engine, "pull", "--quiet", pins[role]], job.env).status:
        print(runner.annotation("warning", f"{pins[role]} cannot be pulled, so it is built here."))
        return False
    return ask([engine, "tag", pins[role], tag], job.env) is not None


def _build(job: ActionJob, engine: str, role: Role, base: str, tag: str) -> None:
    arguments = [name for name in PROXIES if name in job.env] + [f"BASE={base}"] * bool(base)
    build = [engine, "build", f"--target={role}", f"--tag={tag}", *(f"--build-arg={each}" for each in arguments)]
    with group(f"Building the image that is to {role}"):
        built = relay([*build, str(ACTION)], job.env)
    built.require("Building the image", "A base `image` needs apt, or else Python 3.10+ with venv, git and g++.")
