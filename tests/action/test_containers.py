"""What the launcher asks of a container engine. test_workflows.py gives it a real one."""

import json
import os
import re

import pytest
from launcher import compiler, images, place
from launcher.job import ACTION
from launcher.place import Launch, Mount

from action.jobs import job
from codegen_diff.errors import UsageError

DOCKER = {"SecurityOptions": ["name=seccomp"]}
ENGINE = """#!/bin/sh
printf '%s\\n' "$*" >>"$0.log"
case $1 in
    info) cat "$0.info" ;;
    pull) case $3 in *gone*) exit 1 ;; esac ;;
    image) case $4 in codegen-diff:*) grep -qE -- "(--tag=|^tag .* )$4" "$0.log" && echo built ;;
        *) cat "$0.base" ;; esac ;;
esac
"""


@pytest.fixture
def engine(tmp_path):
    """Runs `true` under a stand-in engine that describes itself as `info`. Returns all its pulls, builds and runs."""

    def run(name, info, base="id-1", with_torch=False, **inputs):
        program = tmp_path / "bin" / name
        program.parent.mkdir(exist_ok=True)
        for other in ("docker", "podman"):
            program.with_name(other).write_text(ENGINE)
            program.with_name(other).chmod(0o755)
        if info:
            program.with_suffix(".info").write_text(json.dumps(info))
        program.with_suffix(".base").write_text(base)
        this = job(tmp_path, env={"PATH": f"{program.parent}:{os.environ['PATH']}"}, **inputs)
        container = place.choose(this, "compare", this.input("image"))
        if with_torch:
            compiler.provide(this, container, {})
        else:
            container.run(["true"], Launch([Mount("src", tmp_path)], {"X": "value"}, this.input("gpus")))
        log = program.with_suffix(".log").read_text().splitlines()
        return [line for line in log if line.startswith(("build", "pull", "run"))]

    return run


@pytest.mark.parametrize(
    ("name", "info", "gpus", "flags"),
    [
        ("docker", DOCKER, "all", [f"--user={os.getuid()}:{os.getgid()}", "--gpus=all"]),
        ("docker", {"SecurityOptions": ["name=rootless"]}, "0,1", ["--user=0:0", '--gpus="device=0,1"']),
        ("podman", {"host": {"security": {"rootless": True}}}, "1", ["--userns=keep-id", "--device=nvidia.com/gpu=1"]),
    ],
)
def test_the_container_is_confined_and_gets_the_gpus_asked_for(engine, name, info, gpus, flags):
    words = engine(name, info, gpus=gpus)[-1].split()
    assert {"--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only", "--env=X", *flags} <= set(words)
    assert "gpu" not in engine(name, info)[-1].replace("gets_the_gpus", "")


def test_the_image_is_built_once_a_base(engine):
    builds = [
        sum(line.startswith("build") for line in engine("docker", DOCKER, base, image="ours"))
        for base in ("id-1", "id-1", "id-2")
    ]
    assert builds == [1, 1, 2]


def test_auto_never_falls_back_to_no_container(engine):
    with pytest.raises(UsageError, match="No container engine answers"):
        engine("docker", None)


def test_selinux_is_relaxed_only_for_a_gpu_under_podman(engine):
    podman, option = {"host": {"security": {"rootless": False}}}, "--security-opt=label=disable"
    assert option in engine("podman", podman, gpus="all")[-1].split()
    assert option not in engine("podman", podman)[-1].split()


def test_each_torch_is_installed_once_and_by_a_container_that_sees_no_project(engine):
    for version in ("2.11.0+cu128", "2.11.0+cu128", "2.10.0"):
        runs = [line for line in engine("docker", DOCKER, with_torch=True, torch=version) if line.startswith("run")]
    assert [run.split()[-3:] for run in runs] == [["/action/torch.sh", "/torch", v] for v in ("2.11.0+cu128", "2.10.0")]
    assert re.findall(r"--volume=\S+:(/\w+):", runs[0]) == ["/tmp", "/torch", "/action"]


@pytest.mark.parametrize(
    ("pinned", "inputs", "verbs"),
    [
        ({}, {}, ["pull", "run"]),
        ({"compare": "registry.example/gone@sha256:2"}, {}, ["pull", "build", "run"]),
        ({"sources": "of an earlier commit"}, {}, ["build", "run"]),
        ({"machine": "another"}, {}, ["build", "run"]),
        ({}, {"image": "ours"}, ["build", "run"]),
    ],
)
def test_a_release_pulls_its_image_and_builds_only_where_that_cannot_serve(
    engine, tmp_path, monkeypatch, pinned, inputs, verbs
):
    monkeypatch.setattr(images, "PINS", tmp_path / "images.json")
    images.pin({"compare": "registry.example/compare@sha256:1"} | pinned)
    assert [line.split()[0] for line in engine("docker", DOCKER, **inputs)] == verbs


def test_the_default_torch_is_the_one_that_the_tests_run():
    (tested,) = re.findall(r"^torch==\S+", (ACTION / "requirements-dev.txt").read_text(), re.MULTILINE)
    assert tested in (ACTION / "action/torch.txt").read_text().split(), "run action/lock.sh"
