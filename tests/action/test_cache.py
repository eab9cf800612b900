"""A pull request reads the default branch's cache, and writes only its own."""

import os

import pytest
from launcher.cache import SavedCache

from action.jobs import job

MAIN = {"GITHUB_REF": "refs/heads/main"}
HOSTED = {"RUNNER_ENVIRONMENT": "github-hosted"}


def use(cache, **entries):
    """What a run finds in its store, before it writes `entries` there."""
    with cache.opened() as folder:
        store = folder / "store" / "ab"
        store.mkdir(parents=True, exist_ok=True)
        found = {path.name: path.read_text() for path in store.iterdir()}
        for name, text in entries.items():
            (store / name).write_text(text)
    return found


def main(root):
    return SavedCache(job(root, "push", {}, MAIN))


def pull(root, number):
    return SavedCache(job(root, payload={"pull_request": {"number": number}}))


def test_a_pull_request_changes_no_cache_but_its_own(tmp_path):
    use(main(tmp_path), a="true")
    assert use(pull(tmp_path, 1), a="forged", b="own") == {"a": "true"}
    assert use(main(tmp_path), c="newer") == {"a": "true"}
    assert use(pull(tmp_path, 2)) == {"a": "true", "c": "newer"}
    assert use(pull(tmp_path, 1)) == {"a": "forged", "b": "own", "c": "newer"}


@pytest.mark.parametrize(
    ("event", "env", "inputs"),
    [
        ("workflow_dispatch", MAIN, {}),
        ("merge_group", MAIN, {}),
        ("push", MAIN, {"head": "refs/pull/1/head"}),
        ("push", {"GITHUB_REF": "refs/heads/default"}, {}),
        ("push", {"GITHUB_REF": "refs/tags/main"}, {}),
    ],
)
def test_only_the_default_branch_writes_the_shared_cache(tmp_path, event, env, inputs):
    use(main(tmp_path), a="true")
    assert use(SavedCache(job(tmp_path, event, {}, env, **inputs)), a="forged") == {"a": "true"}
    assert use(main(tmp_path)) == {"a": "true"}


def test_another_repository_has_another_cache(tmp_path):
    use(main(tmp_path), a="true")
    assert use(SavedCache(job(tmp_path, "push", {}, MAIN | {"GITHUB_REPOSITORY": "acme/other"}))) == {}


def test_a_link_left_in_a_cache_leads_nowhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with pull(tmp_path, 1).opened() as folder:
        (folder / "store").symlink_to(tmp_path / "elsewhere")
    use(main(tmp_path), a="true")
    assert use(pull(tmp_path, 1)) == {"a": "true"}
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_an_idle_pull_requests_cache_is_removed(tmp_path):
    caches = [main(tmp_path), pull(tmp_path, 1), pull(tmp_path, 2)]
    for cache in caches:
        use(cache)
    for cache in caches[:2]:
        os.utime(cache.folder, (0, 0))
    use(pull(tmp_path, 3))
    assert [cache.folder.exists() for cache in caches] == [True, False, True]


def test_a_hosted_runner_saves_except_after_a_manual_run(tmp_path):
    assert SavedCache(job(tmp_path, env=HOSTED)).outputs()["save"] == "true"
    assert SavedCache(job(tmp_path, "workflow_dispatch", {}, HOSTED | MAIN)).outputs()["save"] == ""
    assert SavedCache(job(tmp_path)).outputs() == {}
