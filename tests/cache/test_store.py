import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from codegen_diff.cache.states import States
from codegen_diff.store import Store

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "flipped": lambda data: data[:-1] + bytes([data[-1] ^ 1]),
}


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_not_there_until_it_is_written_again(tmp_path, damage):
    store = Store(tmp_path)
    name = store.put(b"content")
    store.add("key", b"variant")
    for path in files(tmp_path):
        path.write_bytes(damage(path.read_bytes()))
    assert (store.get(name), store.variants("key")) == (None, [])

    store.put(b"content")
    store.add("key", b"variant")
    assert (store.get(name), store.variants("key")) == (b"content", [b"variant"])


def test_an_entry_under_the_wrong_key_is_not_there(tmp_path):
    store = Store(tmp_path)
    store.add("one", b"variant")
    (tmp_path / "keys" / "one").rename(tmp_path / "keys" / "other")
    assert store.variants("other") == []


def test_concurrent_writers_and_readers_see_whole_entries(tmp_path):
    contents = [bytes([number]) * 100_000 for number in range(4)]

    def use(number):
        store, content = Store(tmp_path), contents[number % 4]
        name = store.put(content)
        store.add("key", name.encode())
        return store.get(name) == content and all(
            store.get(other.decode()) in contents for other in store.variants("key")
        )

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(use, range(64)))


def test_the_least_recently_used_make_room(tmp_path):
    store = Store(tmp_path, max_bytes=2 * 4096)
    names = [store.put(bytes([number])) for number in range(4)]
    for path in files(tmp_path):
        os.utime(path, (0, 0))
    store.get(names[0]), store.get(names[2])
    store.trim()
    assert [store.get(name) is not None for name in names] == [True, False, True, False]


def test_a_store_that_cannot_be_written_keeps_nothing_and_fails_nothing(tmp_path):
    (tmp_path / "file").touch()
    store = Store(tmp_path / "file")
    assert store.get(store.put(b"content")) is None


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr("codegen_diff.cache.states._SETTLED_NS", -1)
    path = tmp_path / "data"
    path.write_text("one")
    states, before = States(tmp_path / "memo"), path.stat()
    first, _ = states.of(str(path), own=True)
    states.save()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert States(tmp_path / "memo").of(str(path), own=True)[0] != first
