"""Checkouts that lack something, or belong to another user."""

import os
import shutil
import subprocess

import pytest
from launcher import folders

from action import project
from action.jobs import Steps, job, talking_to
from action.origin import Origin, git
from codegen_diff.sides import trees
from codegen_diff.sides.git import Repository

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "origin")


def pull_request(origin, github, root, *flags, sparse=None, **inputs):
    merge = origin.trial_merge("topic")
    origin.check_out(merge, root / "workspace", *flags, sparse=sparse)
    pull = github.push(origin.tip("topic"))
    return Steps(job(root, payload={"pull_request": pull}, env={"GITHUB_SHA": merge, **talking_to(github)}, **inputs))


def as_the_container_sees(steps, root, path):
    """The text of `path` on base and on head, from a copy that has no remote."""
    folders.copy_workspace(steps.job, steps.outputs["head"], root / "copy")
    repository = Repository.find(root / "copy")
    for side in ("base", "head"):
        with trees.claim(root / "cache", repository, side) as slot:
            slot.fill(repository, steps.outputs[side])
            yield (slot.root / path).read_text()


@pytest.mark.parametrize(("filter", "sparse"), [("blob:none", None), ("blob:none", "docs"), ("tree:0", None)])
def test_a_partial_checkout_is_completed_before_the_token_is_gone(origin, github, tmp_path, filter, sparse):
    origin.commit("main", {"lib/ops.py": "base", "docs/a.md": "Words"})
    origin.commit("topic", {"lib/ops.py": "head"})
    steps = pull_request(origin, github, tmp_path, f"--filter={filter}", sparse=sparse)
    assert steps.run("prepare") == [0]
    assert list(as_the_container_sees(steps, tmp_path, "lib/ops.py")) == ["base", "head"]
    assert (tmp_path / "copy/lib/ops.py").read_text() == "head"  # for `install`
    assert (tmp_path / "workspace/lib").exists() == (not sparse)


def with_lfs(origin):
    git(origin.path, "lfs", "install", "--local", "--skip-repo")
    origin.commit("main", {".gitattributes": "*.bin filter=lfs -text\n", "shapes.bin": "base"})
    origin.commit("topic", {"shapes.bin": "head"})
    assert "oid sha256" in git(origin.path, "show", "topic:shapes.bin")


@needs_lfs
@pytest.mark.parametrize("asked", [True, False])
def test_each_side_gets_its_own_lfs_files(origin, github, tmp_path, monkeypatch, asked):
    with_lfs(origin)
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1" if not asked else "0")
    steps = pull_request(origin, github, tmp_path)
    if asked:
        git(tmp_path / "workspace", "lfs", "fetch", "origin", "HEAD")
    monkeypatch.delenv("GIT_LFS_SKIP_SMUDGE")
    assert steps.run("prepare") == [0]
    assert list(as_the_container_sees(steps, tmp_path, "shapes.bin")) == ["base", "head"]


@needs_lfs
def test_large_lfs_files_are_fetched_only_if_the_checkout_asked(origin, github, tmp_path, monkeypatch, capfd):
    with_lfs(origin)
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize {5 << 30}\n"
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    origin.commit("topic", {"weights.bin": pointer})
    assert pull_request(origin, github, tmp_path).run("prepare") == [0]
    assert "they hold 5120 MB. If a case reads one, give actions/checkout `lfs: true`" in capfd.readouterr().out
    assert not list((tmp_path / "workspace/.git/lfs/objects").glob("*/*/*"))


@needs_root
def test_in_a_jobs_container_git_reads_the_workspace_of_another_user(origin, github, tmp_path):
    origin.commit("main", {"lib.py": "base"})
    origin.commit("topic", {"lib.py": "head"})
    steps = pull_request(origin, github, tmp_path, container="none", args="--python absent", install="git status")
    subprocess.run(["chown", "-R", "1001:1001", tmp_path / "workspace"], check=True)
    assert steps.run("prepare", "compare") == [0, 2]
    assert steps.error.startswith("There is no Python interpreter at absent")  # sought once both sides are checked out


@pytest.mark.slow
@pytest.mark.compiler
@needs_root
def test_in_a_jobs_container_a_sparse_checkout_of_another_user_is_compared(origin, github, tmp_path):
    project.start(origin)
    commit = origin.commit("topic", project.library(3))
    inputs = {"container": "none", "args": "-k text --gpu none", "install": "git status"}
    steps = pull_request(origin, github, tmp_path, "--filter=blob:none", sparse="docs", **inputs)
    subprocess.run(["chown", "-R", "1001:1001", tmp_path / "workspace"], check=True)
    assert steps.run("prepare", "compare", "collect", "publish") == [0, 0, 0, 0]
    (comment,) = github.comments
    assert "6 of 6 cases changed" in comment["body"]
    assert github.state(commit) == "success"
