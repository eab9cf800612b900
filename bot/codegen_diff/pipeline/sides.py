"""Make the sides ready to capture: their files, settings and interpreters."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from codegen_diff import settings as settings_file
from codegen_diff.capture import environment, interpreter, overlay
from codegen_diff.capture.session import Session
from codegen_diff.capture.side import Side
from codegen_diff.checkout import changes, trees
from codegen_diff.checkout.changes import Changes
from codegen_diff.checkout.git import GitError, Repository
from codegen_diff.errors import UsageError
from codegen_diff.pipeline.options import Options, Progress, default_jobs
from codegen_diff.protocol import Target
from codegen_diff.settings import Settings

WORKING_TREE = "working tree"


@dataclass(frozen=True)
class Revision:
    ref: str
    commit: str | None
    """None for the working tree."""


@dataclass(frozen=True)
class Sides:
    base: Side
    head: Side
    changes: Changes
    absent_submodules: list[str]
    lent: list[str]
    """The build outputs that both sides were given."""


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


@contextmanager
def two_sides(
    repository: Repository, base: Revision, head: Revision, options: Options, progress: Progress
) -> Iterator[Sides]:
    assert base.commit
    cache = cache_folder(options)
    progress.stage("Checking out")
    with ExitStack() as stack:
        base_slot = stack.enter_context(trees.claim(cache, repository, "base"))
        absent = base_slot.fill(repository, base.commit)
        head_root = repository.root
        if head.commit:
            head_slot = stack.enter_context(trees.claim(cache, repository, "head"))
            absent += head_slot.fill(repository, head.commit)
            head_root = head_slot.root
        roots = [base_slot.root, head_root]
        changed = changes.between(repository, base.commit, head.commit, *roots)
        base_settings, head_settings = settings_file.load(roots[0], "base"), settings_file.load(roots[1], "head")
        outputs = head_settings.build_outputs
        lent = trees.lend(repository, outputs, roots) if outputs else []
        maker = _Maker(repository.root, cache, roots)
        yield Sides(
            base=maker.side("base", roots[0], base_settings, options.base_python),
            head=maker.side("head", roots[1], head_settings, options.head_python),
            changes=changed,
            absent_submodules=sorted(set(absent)),
            lent=lent,
        )


@contextmanager
def one_side(options: Options, progress: Progress) -> Iterator[Side]:
    """The working tree alone, which needs no git."""
    try:
        root = Repository.find(options.repo).root
    except GitError:
        root = options.repo.resolve()
    settings = settings_file.load(root, "the working tree")
    yield _Maker(root, cache_folder(options), []).side("the working tree", root, settings, options.head_python)


def session(head: Side, options: Options, warm: bool = True) -> Session:
    settings = head.settings
    return Session(
        cache_folder(options),
        cached=options.cached,
        target=Target(settings.cpu_isa, settings.threads, _gpu(options.gpu or settings.gpu)),
        timeout=settings.timeout,
        jobs=options.jobs or default_jobs(),
        warm=warm,
    )


class _Maker:
    def __init__(self, checkout: Path, cache: Path, roots: list[Path]) -> None:
        self._checkout = checkout
        self._cache = cache
        self._roots = {checkout, *roots}
        self._env, self._on_path = environment.inherited(checkout)
        self._interpreters: dict[str, interpreter.Interpreter] = {}

    def side(self, name: str, root: Path, settings: Settings, python: str | None) -> Side:
        python = python or sys.executable
        if python not in self._interpreters:
            self._interpreters[python] = interpreter.inspect(python, self._env, self._checkout)
        found = self._interpreters[python]
        return Side(
            name=name,
            root=root,
            settings=settings,
            interpreter=found,
            env=self._env,
            pythonpath=tuple(dict.fromkeys([*settings.pythonpath, *self._on_path])),
            others=tuple(sorted(self._roots - {root})),
            overlay=overlay.build(root, name, settings, found, self._cache),
        )


def _gpu(choice: str) -> str:
    if choice not in ("auto", "real"):
        return choice
    if environment.has_gpu():
        return "real"
    if choice == "real":
        raise UsageError(
            "--gpu real needs an NVIDIA GPU, and none is visible here.",
            "Run on a machine with one (in a container, pass it in), or name a virtual card, as in --gpu h100.",
        )
    return "h100"
