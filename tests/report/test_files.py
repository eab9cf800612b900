import random
import re

import pytest

from codegen_diff.cli.output import output
from codegen_diff.errors import UsageError
from codegen_diff.records.captures import Source
from codegen_diff.render import comment, html
from codegen_diff.report import files
from codegen_diff.sides.changes import uncommitted_digest
from codegen_diff.sides.git import Repository
from reports import saturated


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_new_run_removes_the_last_runs_files_and_no_others(tmp_path):
    first = files.Output(tmp_path)
    (source,) = first.write_sources("head", "a::b@inductor:cpu", [Source("graph0.py", "text", "code")])
    first.write_sources("base", "a::b@inductor:cpu", [Source("graph0.py", "text", "code")])
    first.write("report.json", b"{}")
    notes = (tmp_path / source).with_name("notes.txt")
    notes.write_text("mine")

    files.Output(tmp_path)

    assert names(tmp_path) == ["head", str(notes.parent.relative_to(tmp_path)), str(notes.relative_to(tmp_path))]


def test_someone_elses_report_is_not_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UsageError, match="did not write it"):
        files.Output(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_tampered_list_of_files_deletes_nothing_else(tmp_path):
    (tmp_path / "out").mkdir()
    for path in (tmp_path / "outside", tmp_path / "out" / "inside"):
        path.write_text("mine")
    (tmp_path / "out" / ".codegen-diff-files").write_text(f"../outside\n{tmp_path}/outside\ninside\nhead/../inside\n")
    files.Output(tmp_path / "out")
    assert names(tmp_path) == ["out", "out/inside", "outside"]


def test_any_name_gives_a_file_of_its_own_inside_the_folder(tmp_path):
    given = ["../../escape", "/abs", "a/b.cpp", "a-b.cpp", "..", "é" * 500, "x", "x.partial"]
    paths = files.Output(tmp_path).write_sources("head", "../id", [Source(name, "text", name) for name in given])
    assert [(tmp_path / path).read_text() for path in paths] == given
    assert all((tmp_path / path).resolve().parent.parent == tmp_path / "head" for path in paths)


def test_whatever_a_run_wrote_is_copied_by_a_merge_and_cleared_by_the_next_run(tmp_path):
    choose = random.Random(6)

    def word():
        return "".join(choose.choices("a.-/é", k=choose.choice([0, 1, 3, 101, 151, 300])))

    sources = [Source(name, "text", name) for name in ("x.partial", "x", "ops." + "a" * 145 + ".cpp")]
    sources += [Source(word(), "text", str(number)) for number in range(50)]
    part, whole = files.Output(tmp_path / "part"), files.Output(tmp_path / "whole")
    paths = [path for number in range(5) for path in part.write_sources("head", f"{word()}{number}", sources)]
    for path in paths:
        whole.copy_source(part.folder, path)
    assert [(whole.folder / path).read_text() for path in paths] == [source.text for source in sources] * 5
    assert not any("/." in path for path in paths)  # an artifact leaves hidden files out
    for used in (part, whole):
        assert names(files.Output(used.folder).folder) == [".gitignore"]


def test_a_hidden_source_that_an_earlier_release_wrote_is_cleared(tmp_path):
    (tmp_path / "head/case").mkdir(parents=True)
    (tmp_path / "head/case/.a.cpp").write_text("code")
    (tmp_path / ".codegen-diff-files").write_text("head/case/.a.cpp\n")
    assert names(files.Output(tmp_path).folder) == []


def test_sources_do_not_follow_a_link_into_another_folder(tmp_path):
    (tmp_path / "other").mkdir()
    opened = files.Output(tmp_path / "out")
    (tmp_path / "out/head").symlink_to(tmp_path / "other")
    with pytest.raises(UsageError, match="symbolic link"):
        opened.write_sources("head", "id", [Source("a", "text", "code")])
    assert names(tmp_path / "other") == []


def test_a_second_run_leaves_a_folder_that_is_in_use_alone(tmp_path):
    (tmp_path / "alias").symlink_to(tmp_path / "out")
    with output(tmp_path / "out") as first:
        first.write(files.COMMENT, b"first")
        before = names(first.folder)
        with pytest.raises(UsageError, match="Another run"), output(tmp_path / "alias"):
            pass
        assert names(first.folder) == before
    with output(tmp_path / "alias") as second:
        assert names(second.folder) == [".gitignore"]


def test_a_failed_run_is_not_read_as_a_report(tmp_path):
    with pytest.raises(UsageError), output(tmp_path):
        raise UsageError("No fixtures.", "Write one.")
    with pytest.raises(UsageError, match=r"failed: see .*error\.txt"):
        files.load(tmp_path)


def test_a_runs_own_files_are_no_uncommitted_edits(project):
    project.commit({"lib.py": "N = 1"})
    project.write({"out/head/case/graph0.py": "code"})
    repository = Repository.find(project.root)
    assert uncommitted_digest(repository, project.root / "out") is None
    assert uncommitted_digest(repository, project.root / "elsewhere")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "not a report"),
        ('{"schema": 1}', "missing required field"),
        ('{"schema": 2}', "Upgrade"),
        ("[" * 10**6, "not a report"),
    ],
    ids=["empty", "partial", "newer", "nested"],
)
def test_what_is_not_a_report(tmp_path, text, expected):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(UsageError, match=expected):
        files.load(tmp_path)


def test_a_damaged_report_is_refused_or_else_renders(tmp_path):
    choose, whole = random.Random(3), files.encode(saturated("text"))
    values = [b"null", b"-1", b"1e999", b"9" * 30, b'""', b"[]", b"{}", b'"\\ud800"', b'"\xff"', b"true", b"0.0"]
    opened = 0
    for _ in range(300):
        start, end = choose.choice([found.span(1) for found in re.finditer(rb": ([^\[{\n]+?),?\n", whole)])
        (tmp_path / "report.json").write_bytes(whole[:start] + choose.choice(values) + whole[end:])
        try:
            report = files.load(tmp_path)
        except UsageError:
            continue
        opened += 1
        assert len(comment.render(report).encode()) <= 65_000
        assert html.render(report)
    assert 20 < opened < 280
