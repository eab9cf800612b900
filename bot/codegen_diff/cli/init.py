"""`init`: a first fixture, settings and workflows. Nothing that exists is overwritten."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from codegen_diff import gate, settings
from codegen_diff.cli import action_reference, flags
from codegen_diff.cli.progress import progress
from codegen_diff.cli.proposal import propose
from codegen_diff.render.text import plain
from codegen_diff.resources import shipped
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides.git import Repository

_STARTER = '''\
import torch

from codegen_diff import fixture


def rms_norm(x, weight):
    """Stands in for your own code: import that here instead."""
    return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + 1e-6) * weight


@fixture(devices=["cpu", "cuda"], limits={"graphs": 1, "kernels": 1})
def starter(device):
    # NOTE: these run on the text that `codegen-diff show starter` prints.
    # CPU-NOT: double
    # CUDA-NOT: tl.float64
    # CHECK: {{(std::sqrt|rsqrt)\\(}}
    return rms_norm, (torch.randn(64, 1024, device=device), torch.ones(1024, device=device))
'''
_FAIL_ON = f"fail-on = {json.dumps([*gate.DEFAULT, 'incomplete'])}"
_SETTINGS = f"""\
# What fails the check. Add "worse" or "changed" to hold such a change until a maintainer accepts it.
{_FAIL_ON}"""
_WORKFLOWS = {"pull-request": "codegen-diff", "forks": "codegen-diff-forks", "warm-cache": "codegen-diff-cache"}
_PLACEHOLDER = re.compile(r"OWNER/codegen-diff@0+ #.*")
EXAMPLES = ("init", "init --action OWNER/codegen-diff@COMMIT")


def command(
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="Where the workflows take the Action from.",
            show_default="where this copy was installed from",
        ),
    ] = None,
    *,
    options: flags.ReadOptions,
) -> int:
    """Find a repository's GPU tests by running them, and add settings, a first fixture and workflows."""
    given = options()
    with progress() as bar:
        lines = list(init(Repository.find(given.repo), action, given, bar))
    for line in lines:
        print(plain(line))
    return 0


def init(repository: Repository, action: str | None, options: Options, bar: Progress) -> Iterator[str]:
    """Write the files, yielding what was done and what is left. `action` is what the workflows' `uses:` is to name."""
    action = action_reference.parse(action) if action else action_reference.installed()
    current = settings.load(repository.root, "the working tree")
    proposal = propose(repository, current, options, bar)
    folder = next((folder for folder in current.fixtures if not folder.endswith(".py")), "fixtures")
    branch = _default_branch(repository)
    starter = f"{folder}/starter.py"
    files = {starter: _STARTER}
    # A file of our own would hide the settings in pyproject.toml.
    has_settings = settings.exist(repository.root, "the working tree")
    if (repository.root / settings.FILE).exists() or not has_settings:
        files[settings.FILE] = "".join(f"{line}\n" for line in (*proposal.lines(), _SETTINGS))
    files |= {f".github/workflows/{name}.yml": _workflow(kind, action, branch) for kind, name in _WORKFLOWS.items()}
    if proposal.reasons:
        yield from (*proposal.reasons, "")
    for path, text in files.items():
        yield f"{'Wrote' if _create(repository.root / path, text) else 'Kept the existing'} {path}"
    if proposal.settings:
        yield "\nYour settings were kept. Add to them:" if has_settings else f"\nChosen in {settings.FILE}:"
        yield from (f"  {line}" for line in proposal.lines())
    python = ["--python", options.head_python] if options.head_python else []
    yield "\nTry it here, against the default branch and on the last commits:"
    yield f"  {shlex.join(['codegen-diff', 'compare', *python, *proposal.first_run])}"
    yield f"  {shlex.join(['codegen-diff', 'log', 'HEAD~5..', *python, *proposal.first_run])}"
    if proposal.first_run:
        yield "That is one file of your tests. For all of them, --shard splits the work, and `max-configs` bounds it."
    yield "\nLeft to do:"
    steps = _steps_left(repository, starter, action, branch)
    yield from (f"  {number}. {step}" for number, step in enumerate(steps, 1))


def _workflow(kind: str, action: str | None, branch: str) -> str:
    text = (shipped("workflows") / f"{kind}.yml").read_text(encoding="utf-8")
    for other, name in _WORKFLOWS.items():
        text = text.replace(f" {other}.yml", f" {name}.yml")
    # A filter takes `+` and a leading `!` for parts of a pattern. Git allows no other such sign in a name.
    pattern = re.sub(r"\+|^!", r"\\\g<0>", branch)
    text = text.replace("branches: [main]", f"branches: [{json.dumps(pattern, ensure_ascii=False)}]")
    return _PLACEHOLDER.sub(action, text) if action else text


def _default_branch(repository: Repository) -> str:
    """Return the branch that the remote calls its default, or else a branch with a usual name, or else this one."""
    for remote in ("refs/remotes/upstream/", "refs/remotes/origin/"):
        if target := repository.git("symbolic-ref", "-q", f"{remote}HEAD", allowed=(0, 1)).strip():
            return target.removeprefix(remote)
    usual = ("main", "master", "trunk", "develop")
    known = (
        name for place in ("remotes/origin", "heads") for name in usual if repository.lookup(f"refs/{place}/{name}")
    )
    return next(known, None) or repository.git("branch", "--show-current").strip() or usual[0]


def _steps_left(repository: Repository, starter: str, action: str | None, branch: str) -> Iterator[str]:
    if (repository.root / starter).read_bytes() == _STARTER.encode():
        yield f"Replace the example in {starter} with your own models or kernels, at real sizes."
    workflows = [repository.root / f".github/workflows/{name}.yml" for name in _WORKFLOWS.values()]
    if any(_PLACEHOLDER.search(path.read_text(errors="replace")) for path in workflows):
        source = action or "the repository that you take codegen-diff from, and a commit of it"
        yield f"In the workflows, replace OWNER/codegen-diff@0000… with {source}."
    elif action:
        yield f"Check that GitHub has {action}, which the workflows use. --action names another."
    if "incomplete" not in settings.load(repository.root, "the working tree").fail_on:
        yield f"Let what could not be compared fail the check too. In your settings: {_FAIL_ON}"
    yield "If your code needs more than torch, give codegen-diff.yml and codegen-diff-cache.yml the same `install`."
    yield f"Commit these files and open a pull request. Forks and the cache work once they are on `{branch}`."
    yield f"In the rules of `{branch}`, require the status `codegen-diff`."
    yield "If `fail-on` is to hold `worse` or `changed`, create the label `codegen-accepted`."


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
