"""Find what a statement of one side depends on: the blocks around it, and the definitions of the names it reads."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import Literal

from codegen_diff.compare.cause.source import Module, Statement, parse
from codegen_diff.sides.changes import Changes

# On anything but `self`, these are far more likely a tensor's than the project's.
_TENSOR_ATTRIBUTES = frozenset({".dtype", ".device", ".shape", ".size", ".dim", ".data", ".weight", ".bias"})
_MAX_DISTANCE = 12
_MAX_SEARCHED = 300
# This many characters are parsed beyond the traced files, nearest first. A large library's imports lead everywhere.
_MAX_EXPLORED = 400_000


class Flow:
    def __init__(self, changes: Changes, side: Literal["base", "head"]) -> None:
        self._changes = changes
        self._side = side
        self._texts: dict[str, str] = {}
        self._needs: dict[Statement, list[Statement]] = {}
        self._modules: dict[str, Module] = {}
        self._room = _MAX_EXPLORED
        self._imported = cache(self._import)

    def text(self, file: str) -> str:
        if file not in self._texts:
            self._texts[file] = "" if file.startswith("<") else self._changes.text(self._side, file)
        return self._texts[file]

    def module(self, file: str) -> Module:
        if file not in self._modules:
            self._modules[file] = parse(file, self.text(file))
        return self._modules[file]

    def reach(self, start: Statement) -> dict[Statement, int]:
        """Return `start` and all that it depends on, each with the number of steps to it."""
        found, frontier = {start: 0}, [start]
        for distance in range(1, _MAX_DISTANCE):
            needed = (other for statement in frontier for other in self._needed(statement))
            frontier = [other for other in dict.fromkeys(needed) if other not in found]
            found.update(dict.fromkeys(frontier, distance))
        return found

    def may_run(self, function: Statement) -> list[Statement]:
        """Return the statements of a function, of all that it names in turn, and of the top level of their files."""
        found, frontier = {function: None}, [function]
        for _ in range(_MAX_DISTANCE):
            needed = (other for statement in frontier for other in (*self._needed(statement), *self._inside(statement)))
            frontier = [other for other in dict.fromkeys(needed) if other not in found]
            found.update(dict.fromkeys(frontier))
        modules = map(self.module, dict.fromkeys(statement.file for statement in found))
        # Of the top level, take only what is run for its effect or sets an attribute. A name counts where it is read.
        top = (each for module in modules for each in module.inside.get(None, ()) if each.kind == "other")
        return [*found, *(each for each in top if all(name[0] == "." for name in each.defines))]

    def _inside(self, statement: Statement) -> list[Statement]:
        return self.module(statement.file).inside.get(statement, [])

    def changed_modules(self, *mentioning: str) -> list[Module]:
        files = [path for path in self._changes.paths if path.endswith(".py")][:_MAX_SEARCHED]
        return [self._explored(file) for file in files if all(word in self.text(file) for word in mentioning)]

    def users(self, definition: Statement) -> list[Statement]:
        """Return the statements that name a function or class, in its own file and in the changed ones."""
        name = definition.name
        return [
            statement
            for module in dict.fromkeys([self.module(definition.file), *self.changed_modules(name)])
            for statement in module.statements
            if statement.within("class") is not definition
            and any(definition in self._resolve(statement, path) for path in statement.reads if path.endswith(name))
        ]

    def _explored(self, file: str) -> Module:
        if file not in self._modules:
            if len(self.text(file)) > self._room:
                return Module([])
            self._room -= len(self.text(file))
        return self.module(file)

    def _needed(self, statement: Statement) -> list[Statement]:
        if statement not in self._needs:
            needed = [*filter(None, [statement.parent]), *statement.decorators]
            for path in sorted(statement.reads):
                for definition in self._resolve(statement, path):
                    needed += [definition, *definition.decorators]
                    if path not in definition.parameters:
                        needed += definition.returns
                    elif definition.name == "__init__" and path != "self":
                        needed += self._construction(definition)
            self._needs[statement] = needed
        return self._needs[statement]

    def _construction(self, initializer: Statement) -> list[Statement]:
        """Return the class's one use. Where it has several, nothing says which of them made this case's instance."""
        owner = initializer.within("class")
        users = self.users(owner) if owner else []
        return users if len(users) == 1 else []

    def _resolve(self, statement: Statement, path: str) -> Iterator[Statement]:
        """Yield the statements that may give `path` its value. `reads` also holds each of its prefixes."""
        owner, dot, name = path.rpartition(".")
        module = self.module(statement.file)
        if not dot:
            yield from self._followed(self._variable(module, statement, name), name)
            return
        imports = [found for found in self._variable(module, statement, owner) if owner in found.imports]
        for found in imports:
            source, member = found.imports[owner]
            inner = self._imported(found.file, f"{source}{'' if source.endswith('.') else '.'}{member}".rstrip("."))
            yield from self._followed(self._variable(inner, None, name), name)
        attribute = f".{name}"
        if owner == "self":
            home = statement.within("class")
            own = [found for found in module.definitions.get(attribute, ()) if found.within("class") is home]
            if own:
                yield from own
                return
        elif attribute in _TENSOR_ATTRIBUTES or owner.partition(".")[0] in ("torch", "F", "nn"):
            return
        sources = {source for found in module.statements for source, _ in found.imports.values()}
        for other in [module, *(self._imported(statement.file, source, name) for source in sorted(sources))]:
            # Many classes have a method of one name, and the stacks already show the one that ran.
            yield from (found for found in other.definitions.get(attribute, ()) if found.kind == "other")

    def _followed(self, definitions: Iterable[Statement], name: str, depth: int = 0) -> Iterator[Statement]:
        """Yield the definitions and, for each that is an import, the definitions that it leads to."""
        for found in definitions:
            yield found
            source, member = found.imports.get(name, ("", ""))
            if member and depth < _MAX_DISTANCE:
                inner = self._variable(self._imported(found.file, source), None, member)
                yield from self._followed(inner, member, depth + 1)

    def _variable(self, module: Module, reader: Statement | None, name: str) -> list[Statement]:
        definitions = module.definitions.get(name, [])
        function = reader.within("function") if reader else None
        if reader and function:
            own = [found for found in definitions if found.within("function") is function]
            earlier = [found for found in own if found.lines.start < reader.lines.start]
            if found := earlier + [function] * (name in function.parameters):
                return found
            return [] if own else self._variable(module, function, name)
        return [found for found in definitions if not found.within("function")]

    def _import(self, importer: str, source: str, mentioning: str = "") -> Module:
        folders = list(PurePosixPath(importer).parents)
        level = len(source) - len(source.lstrip("."))
        stem = source.lstrip(".").replace(".", "/")
        for folder in folders[level - 1 : level] if level else [*folders[::-1], PurePosixPath("src")]:
            for file in map(str, (folder / f"{stem}.py", folder / stem / "__init__.py")):
                if self.text(file):
                    return self._explored(file) if mentioning in self.text(file) else Module([])
        return Module([])
