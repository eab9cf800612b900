import pytest

from codegen_diff.errors import UsageError
from codegen_diff.sides import ranges
from codegen_diff.sides.git import Repository
from codegen_diff.sides.ranges import Commit


def test_parents_come_first_and_a_merge_has_its_first_parent(project):
    root = project.commit(message="Root")
    project.git("checkout", "-qb", "topic")
    topic = project.commit(message="Topic\n\nA body.")
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    merge = project.git("rev-parse", "HEAD")

    listed = ranges.commits(Repository.find(project.root), "main")

    assert listed == [Commit(root, None, "Root"), Commit(topic, root, "Topic"), Commit(merge, root, "Merge")]


def test_a_bad_empty_or_huge_range_is_refused(project, monkeypatch):
    for _ in range(3):
        project.commit()
    monkeypatch.setattr(ranges, "MAX_COMMITS", 2)
    repository = Repository.find(project.root)
    errors = {"nope..main": "no commit named 'nope'", "main..main~": "holds no commit", "main": "more than 2 commits"}
    for revisions, said in (errors | {"": "not a range", "--output=x": "no commit named"}).items():
        with pytest.raises(UsageError, match=said):
            ranges.commits(repository, revisions)
    assert len(ranges.commits(repository, "main~2..")) == 2
