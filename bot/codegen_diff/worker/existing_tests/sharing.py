"""Find the fixtures that several tests can share, and set them up in a process from which those tests are forked.

A test gets exactly the fixtures that it asks for, and its own copy of their values.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import pytest

from codegen_diff import backends
from codegen_diff.devices import approximation, machine
from codegen_diff.probing import get
from codegen_diff.records.cases import Ancestor
from codegen_diff.worker.existing_tests import chance

_left: list[object] = []
"""The finalizers that are the parent's to call. Once nothing holds a fixture's generator, Python runs its cleanup."""


def ancestors(
    items: Iterable[pytest.Item], root: Path, imports: dict[Path, list[Ancestor]] | None
) -> dict[str, tuple[Ancestor, ...]]:
    """Return each test's ancestors by its id. Given what each file `imports` first, no two files share a process."""
    found: dict[str, tuple[Ancestor, ...]] = {}
    groups: dict[object, Ancestor] = {}
    for item in items:
        chain, broad = [], {} if _is_skipped(item) else _broad_fixtures(item)
        if imports and item.path in imports:
            early = list(takewhile(partial(_needs_no_file, item, root), broad))
            if not all(_is_pytests(broad[name]) for name in early):
                folder = max((each.baseid for name in early for each in _definitions(item, name)), key=len)
                chain.append(Ancestor("session", folder, tuple(early)))
            chain += [*imports[item.path], Ancestor("file", item.nodeid.partition("::")[0])]
        # These include the session's, which must come first even where they could not be shared.
        if not all(map(_is_pytests, broad.values())):
            given = getattr(getattr(item, "callspec", None), "params", {})
            params = tuple(id(given.get(name)) for name in broad)
            group = (*chain, item.parent, *map(id, broad.values()), params)
            chain.append(groups.setdefault(group, Ancestor("fixtures", item.nodeid, tuple(broad))))
        found[item.nodeid] = tuple(chain)
    users = Counter(each for chain in found.values() for each in chain)
    return {
        name: tuple(each for each in chain if each.kind != "fixtures" or users[each] > 1)
        for name, chain in found.items()
    }


class HeldFixtures:
    def __init__(self, item: Any) -> None:
        self._item, self._stack = item, item.session._setupstate
        self._held: list[Any] = []

    def set_up(self, ancestor: Ancestor) -> bool:
        """Return whether the fixtures can be shared. If not, each test sets them up, and reports any error."""
        item, surroundings = self._item, _surroundings(ancestor)
        item.setup = lambda: [item._request.getfixturevalue(name) for name in ancestor.names]
        approximation.clear()
        chance.resume()
        try:
            # What a fixture compiles belongs in the capture of each test that uses it.
            with backends.module(backends.DEFAULT, "in_tests").refusing_to_compile() as attempts:
                self._stack.setup(item)
        except BaseException as error:
            machine.abort_if_at_fault(error)
            return False
        chance.pause()
        self._held = list(item._request._fixture_defs.values())
        del item.setup, self._stack.stack[item]
        item._initrequest()
        return not (attempts or approximation.reasons()) and _surroundings(ancestor) == surroundings

    def leave_to_the_parent(self) -> None:
        """Keep a forked process from tearing the fixtures down, since its siblings still use them."""
        for definition in self._held:
            _left.extend(finalizers := getattr(definition, "_finalizers", []))
            finalizers.clear()

    def tear_down(self) -> None:
        self._stack.teardown_exact(None)


def _surroundings(ancestor: Ancestor) -> list[object]:
    """Return what a fixture must leave as it is, to be shared.

    Forked tests would use one open file or one child at the same time. And a file of tests may read the variables, the
    working directory or torch's defaults as it is imported, which pytest does before it sets up any fixture.
    """
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    found: list[object] = [len(list(Path("/proc/self/fd").iterdir())), children.exists() and children.read_text()]
    if ancestor.precedes_the_file:
        found += [dict(os.environ), Path.cwd(), backends.module(backends.DEFAULT, "in_tests").torchs_settings()]
    return found


def _broad_fixtures(item: Any) -> dict[str, Any]:
    """Return a test's fixtures that outlive it, in the order in which pytest sets them up."""
    scopes = ("session", "package", "module", *["class"] * bool(getattr(item, "cls", None)))
    names = item.fixturenames if isinstance(item, pytest.Function) else ()
    return {name: each for name in names for each in _definitions(item, name)[-1:] if each.scope in scopes}


def _definitions(item: Any, name: str) -> list[Any]:
    return list(item._fixtureinfo.name2fixturedefs.get(name, ()))


def _needs_no_file(item: Any, root: Path, name: str) -> bool:
    """Tell whether a fixture is the session's, and whether it and all that it uses are the same for every file."""
    given = getattr(getattr(item, "callspec", None), "params", {})
    return all(
        each.scope == "session"
        and each.argname not in given
        and (root / each.baseid).is_dir()
        and (_is_pytests(each) or "request" not in each.argnames)
        for each in _with_arguments(item, name, set())
    )


def _with_arguments(item: Any, name: str, seen: set[str]) -> Iterator[Any]:
    if name not in seen:
        seen.add(name)
        for definition in _definitions(item, name):
            yield definition
            for argument in definition.argnames:
                yield from _with_arguments(item, argument, seen)


def _is_pytests(definition: Any) -> bool:
    """Tell whether a fixture is one of pytest's cheap ones. Those that call a test's `setup_class` are not."""
    return str(definition.func.__module__).startswith("_pytest.") and not definition.argname.startswith("_")


def _is_skipped(item: pytest.Item) -> bool:
    with suppress(Exception, pytest.fail.Exception):
        return get("_pytest.skipping:evaluate_skip_marks")(item) is not None
    return True
