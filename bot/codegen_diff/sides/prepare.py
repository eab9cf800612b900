"""Make the sides ready to capture: their files, settings and interpreters."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from codegen_diff import devices
from codegen_diff import settings as settings_file
from codegen_diff.cache.session import Session
from codegen_diff.errors import UsageError
from codegen_diff.pool.side import Side
from codegen_diff.records.protocol import Target
from codegen_diff.settings.options import Options, Progress, default_jobs
from codegen_diff.settings.registry import Settings, conditions
from codegen_diff.sides import changes, environment, interpreter, overlay, trees
from codegen_diff.sides.changes import Changes
from codegen_diff.sides.current_fixtures import CurrentFixtures
from codegen_diff.sides.git import GitError, Repository
from codegen_diff.words import names

WORKING_TREE = "working tree"


@dataclass(frozen=True)
class Revision:
    ref: str
    commit: str | None
    """This is None for the working tree."""

    @staticmethod
    def at(commit: str) -> "Revision":
        return Revision(commit[:12], commit)


@dataclass(frozen=True)
class Sides:
    base: Side
    head: Side
    changes: Changes
    absent_submodules: list[str]
    build_outputs: list[str]
    """The files of the working tree that both sides link to."""
    unusable_settings: str | None
    """What is wrong with base's settings, if head's are used in their place."""
    replaced: list[str]
    """Base's changed files that `--current-fixtures` replaced. They are not among `changes`."""

    @cached_property
    def changes_to_the_overlay(self) -> list[str]:
        overlaid = [path for side in (self.base, self.head) if side.overlay for path in side.overlay.own.values()]
        return [path for path in self.changes.paths if any(map(Path(path).is_relative_to, overlaid))]

    @property
    def compilers_differ(self) -> bool:
        base, head = self.base, self.head
        same_overlay = base.settings.overlay == head.settings.overlay and not self.changes_to_the_overlay
        same_packages = base.interpreter.fingerprint == head.interpreter.fingerprint
        return not (same_overlay and same_packages and base.options == head.options)

    def warnings(self) -> Iterator[str]:
        if self.head.settings.build_outputs and not self.build_outputs:
            yield "No ignored file in the working tree matches `build-outputs`. Build the project first."
        if self.unusable_settings:
            yield f"{self.unusable_settings} Both sides used head's settings, with a gate no looser than the default."
        if dropped := environment.dropped_compiler_settings():
            yield (
                f"The environment sets {names(dropped)}, which no case sees, so that no result depends on a shell. "
                "Use the fixture's `options`, or set the variable in the fixture file."
            )


def cache_folder(options: Options) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = (options.cache_dir or home / "codegen-diff").resolve()
    try:
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        (folder / "CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    except OSError as error:
        raise UsageError(
            f"The cache at {folder} cannot be written: {error.strerror}.", "Name another with --cache-dir."
        ) from None
    return folder


def project_root(folder: Path) -> Path:
    """Return the root of the repository, or `folder` if there is none: commands on one side need no git."""
    try:
        return Repository.find(folder).root
    except GitError:
        return folder.resolve()


@contextmanager
def two_sides(
    repository: Repository, base: Revision, head: Revision, options: Options, progress: Progress
) -> Iterator[Sides]:
    assert base.commit
    progress.stage("Checking out")
    with ExitStack() as stack:
        current = CurrentFixtures.of(repository.root) if options.current_fixtures else None
        maker = _Maker(repository.root, options, progress, stack, current)
        head_tree = maker.tree("head", head.commit, copied=repository.is_sparse())
        base_tree = maker.tree("base", base.commit, fallback=head_tree.settings)
        roots = [base_tree.root, head_tree.root]
        changed = changes.between(repository, base.commit, head.commit, *roots)
        outputs = head_tree.settings.build_outputs
        linked = trees.link_build_outputs(repository, outputs, roots) if outputs else []
        yield Sides(
            base=replace(maker.side(base_tree, options.base_python), options=options.base_options),
            head=replace(maker.side(head_tree, options.head_python), options=options.head_options),
            changes=current.left_of(changed) if current else changed,
            absent_submodules=sorted({*base_tree.absent_submodules, *head_tree.absent_submodules}),
            build_outputs=linked,
            unusable_settings=base_tree.unusable_settings,
            replaced=current.replaced(repository, base.commit, changed) if current else [],
        )


@contextmanager
def one_side(options: Options, progress: Progress) -> Iterator[Side]:
    with ExitStack() as stack:
        maker = _Maker(project_root(options.repo), options, progress, stack)
        yield maker.side(maker.tree("the working tree", None), options.head_python)


def open_session(head: Side, options: Options, warm: bool = True) -> Session:
    settings = options.over(head.settings)
    cards = _cards(settings.gpu)
    return Session(
        cache_folder(options),
        cached=options.cached,
        target=Target(settings.cpu_isa, settings.threads, cards[0], settings.max_configs),
        cards=cards,
        timeout=settings.timeout,
        jobs=options.jobs or default_jobs(),
        warm=warm,
    )


@dataclass(frozen=True)
class _Tree:
    name: str
    root: Path
    settings: Settings
    absent_submodules: list[str]
    unusable_settings: str | None = None


class _Maker:
    def __init__(
        self,
        checkout: Path,
        options: Options,
        progress: Progress,
        stack: ExitStack,
        current: CurrentFixtures | None = None,
    ) -> None:
        self._current = current
        self._checkout = checkout
        self._cached = options.cached
        self._cache = cache_folder(options)
        self._progress = progress
        self._stack = stack
        self._roots = {checkout}
        self._env, self._on_path = environment.inherited(checkout)
        self._inspect = cache(lambda python, needs_torch: interpreter.inspect(python, self._env, checkout, needs_torch))

    @cached_property
    def _repository(self) -> Repository:
        return Repository.find(self._checkout)

    def tree(self, name: str, commit: str | None, fallback: Settings | None = None, copied: bool = False) -> _Tree:
        """Check a side out. The working tree is read in place, unless it must be `copied` or `setup` may write to it.

        `fallback` replaces settings that are invalid, so that the commit which fixes them can land.
        """
        if commit is None and not copied and not (settings := settings_file.load(self._checkout, name)).setup:
            return _Tree(name, self._checkout, settings, [])
        slot = self._stack.enter_context(
            trees.claim(self._cache, self._repository, "base" if name == "base" else "head")
        )
        absent = slot.fill(self._repository, commit) if commit else slot.copy_working_tree(self._repository)
        self._roots.add(slot.root)
        if self._current:
            self._current.copy_into(slot)
            return _Tree(name, slot.root, self._current.settings, absent)
        try:
            if fallback and not settings_file.exist(slot.root, name):  # Only head says where the packages are.
                folders = dict.fromkeys([*fallback.pythonpath, *Settings().pythonpath])
                return _Tree(name, slot.root, Settings(pythonpath=tuple(folders)), absent)
            return _Tree(name, slot.root, settings_file.load(slot.root, name), absent)
        except UsageError as error:
            if fallback is None:
                raise
            fail_on = conditions("fail-on", [*fallback.fail_on, *Settings().fail_on])
            return _Tree(name, slot.root, structs.replace(fallback, fail_on=fail_on), absent, error.cause)

    def side(self, tree: _Tree, python: str | None) -> Side:
        settings = tree.settings
        side = Side(
            name=tree.name,
            root=tree.root,
            checkout=self._checkout,
            settings=settings,
            interpreter=self._inspect(python or sys.executable, not settings.setup),
            env=self._env,
            pythonpath=tuple(dict.fromkeys([*settings.pythonpath, *self._on_path])),
            others=tuple(sorted(self._roots - {tree.root})),
            redirected=environment.leading_into(self._checkout, self._env, sorted(self._roots - {self._checkout})),
        )
        if settings.setup:
            side = self._set_up(side, settings.setup)
        return replace(side, overlay=overlay.build(side.root, side.name, settings, side.interpreter, self._cache))

    def _set_up(self, side: Side, command: str) -> Side:
        from codegen_diff.sides import setup

        self._progress.stage(f"Setting up {side.name}")
        built = setup.build(side, command, self._cache, self._cached)
        built.link_outputs(side.root)
        return replace(
            side,
            interpreter=self._inspect(str(built.python), True),
            # What it installed comes first: a package's sources would hide its built copy.
            pythonpath=(str(built.packages), *side.pythonpath),
            others=(*side.others, built.source),
        )


def _cards(choice: str) -> list[str]:
    """Return the cards of a run. A real one comes first."""
    if choice == "auto":
        return ["real" if devices.vendor().has_gpu() else devices.DEFAULT_CARD]
    cards = sorted(choice.split(","), key=lambda card: card != "real")
    if "real" in cards and not devices.vendor().has_gpu():
        raise UsageError(
            "--gpu real needs a GPU, and none is visible here.",
            "Run on a machine with one (in a container, pass it in), or name a virtual card, as in --gpu h100.",
        )
    return cards
