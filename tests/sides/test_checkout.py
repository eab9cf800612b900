import hashlib
import os

import pytest

from codegen_diff.errors import UsageError
from codegen_diff.sides import changes, lfs, trees
from codegen_diff.sides.changes import Hunk
from codegen_diff.sides.git import Repository
from projects import Project


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(root)): path.read_text() for path in files}


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in root.rglob("*") if path.is_file()}


def test_a_slot_holds_exactly_its_commit_and_the_repository_is_untouched(project, tmp_path):
    first = project.commit({"a.py": "1", "dir/b.py": "2", ".gitignore": "*.log"})
    second = project.commit({"a.py": "3", "dir/b.py": None, "naïve name.py": "4"})
    project.write({"a.py": "staged"})
    project.git("add", "a.py")
    before = snapshot(project.root)
    repository = Repository.find(project.root)

    with trees.claim(tmp_path / "cache", repository, "base") as slot:
        slot.fill(repository, first)
        (slot.root / "left.log").write_text("by a fixture")
        (slot.root / ".gitignore").write_text("spoilt")
        slot.fill(repository, second)
        assert contents(slot.root) == {"a.py": "3", "naïve name.py": "4", ".gitignore": "*.log"}
        next(slot.folder.glob("index-*")).write_text("torn")
        slot.fill(repository, first)
        assert contents(slot.root) == {"a.py": "1", "dir/b.py": "2", ".gitignore": "*.log"}
    repository.uncommitted()
    assert snapshot(project.root) == before


def test_a_slot_answers_git_as_a_checkout_of_its_commit_would(project, tmp_path):
    project.commit({"a.py": "1"})
    project.git("tag", "-a", "-m", "Release", "v1")
    base = project.commit({"a.py": "2"})
    project.commit({"a.py": "3"})
    project.git("config", "http.extraheader", "a secret")
    project.git("worktree", "add", "-q", tmp_path / "linked")
    before = snapshot(project.root)

    for repository in map(Repository.find, (project.root, tmp_path / "linked")):
        with trees.claim(tmp_path / "cache", repository, "base") as slot:
            slot.fill(repository, base)
            assert slot.root.name == repository.root.name
            assert project.git("-C", slot.root, "describe", "--dirty") == f"v1-1-g{base[:7]}"
            assert project.git("-C", slot.root, "rev-parse", "--show-toplevel") == str(slot.root)
            assert "a secret" not in project.git("-C", slot.root, "config", "--list")
            project.git("-C", slot.root, "commit", "-q", "--allow-empty", "-m", "By a fixture")
            project.git("-C", slot.root, "tag", "-d", "v1")
    assert snapshot(project.root) == before


def test_a_link_that_leaves_a_slot_means_what_it_means_in_the_checkout(project, tmp_path):
    (tmp_path / "beside").write_text("outside")
    links = {
        "absolute": project.root / "n",
        "around": "../project/n",
        "out": "../beside",
        "big": project.root / "n.bin",
    }
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    base = project.commit({"n": "base", "n.bin": "ignored", ".gitignore": "*.bin"})
    project.write({"n": "head"})
    repository = Repository.find(project.root)
    with trees.claim(tmp_path / "cache", repository, "base") as slot:
        for _ in range(2):
            slot.fill(repository, base)
            assert [(slot.root / name).read_text() for name in links] == ["base", "base", "outside", "ignored"]


def test_lfs_files_come_from_the_objects_that_were_fetched_even_without_git_lfs(project, tmp_path):
    name = hashlib.sha256(b"weights").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 7\n"
    commit = project.commit({"w.bin": pointer, ".gitattributes": "*.bin filter=lfs"})
    project.git("config", "filter.lfs.process", "false")
    project.git("config", "filter.lfs.required", "true")
    repository = Repository.find(project.root)
    with trees.claim(tmp_path / "cache", repository, "base") as slot:
        slot.fill(repository, commit)
        assert lfs.pointer(slot.root / "w.bin") == name
        project.write({f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": "weights"})
        slot.fill(repository, commit)
        assert (slot.root / "w.bin").read_text() == "weights"


def test_a_partial_clone_that_cannot_fetch_says_what_it_lacks_and_its_fix_works(project, tmp_path):
    base = project.commit({"a": "1", "b": "2"})
    project.commit({"a": "3"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=blob:none", f"file://{project.root}", tmp_path / "clone")
    partial = Repository.find(tmp_path / "clone")
    with trees.claim(tmp_path / "cache", partial, "base") as slot:
        partial.git("remote", "set-url", "origin", str(tmp_path / "gone"))
        with pytest.raises(UsageError, match=f"lacks the content of 1 of the files .* {base[:12]}") as raised:
            slot.fill(partial, base)
        partial.git("remote", "set-url", "origin", f"file://{project.root}")
        partial.git(*raised.value.fix.split("`")[1].split()[1:])
        partial.git("remote", "set-url", "origin", str(tmp_path / "gone"))
        slot.fill(partial, base)
        assert contents(slot.root) == {"a": "1", "b": "2"}


def test_concurrent_runs_get_different_slots(project, tmp_path):
    repository = Repository.find(project.root)
    with trees.claim(tmp_path, repository, "base") as one, trees.claim(tmp_path, repository, "base") as other:
        assert one != other
    with trees.claim(tmp_path, repository, "base") as again:
        assert again == one


def test_a_sparse_checkout_still_gives_whole_sides(project, tmp_path):
    commit = project.commit({"kept/a.py": "1", "hidden/b.py": "2"})
    project.git("sparse-checkout", "set", "kept")
    repository = Repository.find(project.root)
    with trees.claim(tmp_path, repository, "base") as slot:
        slot.fill(repository, commit)
        assert set(contents(slot.root)) == {"kept/a.py", "hidden/b.py"}


def test_the_working_trees_copy_has_its_edits_and_not_its_ignored_files(project, tmp_path):
    project.commit({"a.py": "1", "b.py": "2", ".gitignore": "*.log"})
    project.write({"a.py": "edited", "b.py": None, "new/c.py": "3", "x.log": "ignored"})
    repository = Repository.find(project.root)
    with trees.claim(tmp_path, repository, "head") as slot:
        slot.copy_working_tree(repository)
        assert contents(slot.root) == {"a.py": "edited", "new/c.py": "3", ".gitignore": "*.log"}


def test_each_side_gets_its_own_commit_of_a_submodule(project, tmp_path):
    library = Project(tmp_path / "library", None)
    library.commit({"lib.py": "old"})
    project.git("submodule", "add", "-q", library.root, "vendor/lib")
    base = project.commit()
    library.commit({"lib.py": "new"})
    project.git("submodule", "update", "-q", "--remote")
    head = project.commit()
    repository = Repository.find(project.root)

    with trees.claim(tmp_path, repository, "base") as slot:
        for commit, expected in ((base, "old"), (head, "new")):
            assert slot.fill(repository, commit) == []
            assert (slot.root / "vendor/lib/lib.py").read_text() == expected
        assert (project.root / "vendor/lib/lib.py").read_text() == "new"

        project.git("clone", "-q", project.root, tmp_path / "clone")
        assert slot.fill(Repository.find(tmp_path / "clone"), head) == ["vendor/lib"]
        assert not (slot.root / "vendor/lib/lib.py").exists()


def test_the_default_base_is_where_the_branch_left_the_default_branch(project):
    fork = project.commit({"a": "1"})
    project.commit({"a": "2"})
    project.git("checkout", "-qb", "topic", fork)
    project.commit({"b": "1"})
    assert Repository.find(project.root).merge_base() == ("main", fork)


def test_a_shallow_clone_works_until_it_lacks_a_commit_and_then_says_so(project, tmp_path):
    fork = project.commit({"a": "1"})
    project.commit({"a": "2"})
    project.git("checkout", "-qb", "topic", fork)
    head = project.commit({"b": "1"})
    project.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{project.root}", tmp_path / "clone")
    project.git("-C", tmp_path / "clone", "remote", "set-head", "origin", "main")
    shallow = Repository.find(tmp_path / "clone")

    with trees.claim(tmp_path, shallow, "base") as slot:
        slot.fill(shallow, shallow.commit("origin/main"))
        assert contents(slot.root) == {"a": "2"}
    assert shallow.commit("HEAD") == head
    for lacking in (shallow.merge_base, lambda: shallow.commit("HEAD~1")):
        with pytest.raises(UsageError, match="--unshallow"):
            lacking()


def test_a_git_hooks_variables_do_not_redirect_us(project, monkeypatch, tmp_path):
    commit = project.commit({"a": "1"})
    monkeypatch.setitem(os.environ, "GIT_DIR", str(tmp_path / "elsewhere"))
    assert Repository.find(project.root).commit("HEAD") == commit


def test_changed_lines_follow_renames_and_uncommitted_edits(project, tmp_path):
    text = "".join(f"line = {number}\n" for number in range(1, 21))
    base = project.commit({"old name.py": text, "same.py": text})
    project.commit({"old name.py": None, "nëw.py": text.replace("line = 3\n", "")})
    project.write(
        {"nëw.py": text.replace("line = 3\n", "").replace("= 10\n", "= 'ten'\nmore = 1\n"), "added.py": "a\nb\n"}
    )
    project.write({"env/lib/python3/site-packages/torch/nn.py": ""})
    repository = Repository.find(project.root)
    with trees.claim(tmp_path, repository, "base") as slot:
        slot.fill(repository, base)
        found = changes.between(repository, base, None, slot.root, project.root)
        assert found.paths == ["added.py", "nëw.py", "old name.py"]
        assert found.hunks("nëw.py") == [Hunk(range(3, 4), range(3, 3)), Hunk(range(10, 11), range(9, 11))]
        assert found.hunks("added.py") == [Hunk(range(1, 1), range(1, 3))]
        assert found.hunks("same.py") == []
