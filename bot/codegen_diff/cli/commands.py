"""The commands. Each imports its stages when it runs, so that none waits for another's libraries."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from codegen_diff import __version__, gate, settings
from codegen_diff.cli import flags
from codegen_diff.cli.progress import progress
from codegen_diff.errors import UsageError
from codegen_diff.records.captures import Failed

_OUT = Path("codegen-diff-out")

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


def _examples(*lines: str) -> str:
    return "Examples:\n\n" + "\n\n".join(f"codegen-diff {line}" for line in lines)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"codegen-diff {__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("demo", "init", "compare"))
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Show what a change does to the code that PyTorch's compilers generate.

    Exit status: 0 the gate passed, 1 it failed, 2 the comparison could not be made.
    """


@app.command(
    epilog=_examples("compare", "compare v1.0 v1.1 -k attention --gpu a100", 'compare --pytest "tests -k int8"')
)
def compare(
    context: typer.Context,
    base: Annotated[
        str | None, typer.Argument(help="A commit.", show_default="the merge base with the default branch")
    ] = None,
    head: Annotated[str | None, typer.Argument(help="A commit.", show_default="the working tree")] = None,
    out: flags.Out = _OUT,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="What fails the gate: broken, checks, worse, changed, skipped, incomplete; or never.",
            show_default="broken,checks",
        ),
    ] = None,
    verify: flags.Verify = None,
    time: Annotated[bool, typer.Option("--time", help="Time both sides of each verified, changed case.")] = False,
    keyword: flags.Keyword = None,
    backend: flags.Backend = None,
    device: flags.Device = None,
    pytest: flags.Pytest = None,
    builtin: flags.Builtin = False,
    shard: flags.Shard = None,
    repo: flags.Repo = Path(),
    gpu: flags.Gpu = None,
    python: flags.Python = None,
    base_python: flags.SidePython = None,
    head_python: flags.SidePython = None,
    jobs: flags.Jobs = None,
    cache_dir: flags.CacheDir = None,
    no_cache: flags.NoCache = False,
    dependencies: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Compare the generated code of two commits."""
    from codegen_diff import run
    from codegen_diff.cli.output import deliver, output
    from codegen_diff.sides.git import Repository

    with output(out) as folder:
        options = flags.options(context.params)
        repository = Repository.find(repo)
        with progress() as bar:
            report = run.compare(repository, *run.revisions(repository, base, head), options, folder, bar)
        status = deliver(report, folder)
    raise typer.Exit(status)


@app.command(epilog=_examples("check", "check -k rms_norm --verify all"))
def check(
    context: typer.Context,
    verify: Annotated[
        str, typer.Option(metavar="none|all", help="Also build every case, and run it against eager.")
    ] = "none",
    keyword: flags.Keyword = None,
    backend: flags.Backend = None,
    device: flags.Device = None,
    builtin: flags.Builtin = False,
    shard: flags.Shard = None,
    repo: flags.Repo = Path(),
    gpu: flags.Gpu = None,
    python: flags.Python = None,
    jobs: flags.Jobs = None,
    cache_dir: flags.CacheDir = None,
    no_cache: flags.NoCache = False,
) -> None:
    """Run the working tree's assertions."""
    from codegen_diff import working_tree
    from codegen_diff.cli.output import console
    from codegen_diff.render import terminal

    settings.choose("--verify", verify, ("none", "all"))
    options = flags.options(context.params)
    with progress() as bar:
        cases = working_tree.check(options, bar)
    terminal.show_checks(cases, console())
    raise typer.Exit(int(gate.fails_check(cases)))


@app.command(epilog=_examples("show rms_norm", "show rms_norm --device cuda --gpu a100"))
def show(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="A case's id, a fixture's name, or a -k expression.")] = None,
    keyword: flags.Keyword = None,
    backend: flags.Backend = None,
    device: flags.Device = None,
    pytest: flags.Pytest = None,
    builtin: flags.Builtin = False,
    repo: flags.Repo = Path(),
    gpu: flags.Gpu = None,
    python: flags.Python = None,
    jobs: flags.Jobs = None,
    cache_dir: flags.CacheDir = None,
    no_cache: flags.NoCache = False,
) -> None:
    """Print the working tree's listings: the text that assertions run on."""
    from codegen_diff import working_tree
    from codegen_diff.render.text import plain

    both = f"({name}) and ({keyword})" if name and keyword else name or keyword
    options = flags.options({**context.params, "keyword": both})
    with progress() as bar:
        observations = working_tree.observations(options, bar, strict=False)
    for observed in observations:
        case_id = observed.assertions.case.id
        if observed.listing:
            print(plain(f"######## {case_id}\n{observed.listing.text}"))
        else:
            why = f"is broken: {observed.error}" if observed.error else f"was skipped: {observed.skipped}"
            print(plain(f"{case_id} {why}"), file=sys.stderr)
    broken = any(observed.error for observed in observations)
    raise typer.Exit(1 if broken else 0 if any(observed.listing for observed in observations) else 2)


@app.command("list", epilog=_examples("list", "list --builtin --backend aoti"))
def list_cases(
    context: typer.Context,
    keyword: flags.Keyword = None,
    backend: flags.Backend = None,
    device: flags.Device = None,
    pytest: flags.Pytest = None,
    builtin: flags.Builtin = False,
    shard: flags.Shard = None,
    repo: flags.Repo = Path(),
    gpu: flags.Gpu = None,
    python: flags.Python = None,
    jobs: flags.Jobs = None,
    cache_dir: flags.CacheDir = None,
    no_cache: flags.NoCache = False,
) -> None:
    """Print the ids of the working tree's cases."""
    from codegen_diff import working_tree
    from codegen_diff.render.text import plain

    options = flags.options(context.params)
    with progress() as bar:
        entries = working_tree.entries(options, bar)
    for entry in entries:
        if entry.known is None:
            print(plain(entry.case.id))
        else:
            known = entry.known
            why = f"cannot be imported: {known.error}" if isinstance(known, Failed) else f"skips itself: {known.reason}"
            print(plain(f"{entry.case.file or entry.file.name} {why}"), file=sys.stderr)
    raise typer.Exit(int(any(entry.error for entry in entries)))


@app.command(epilog=_examples("merge shard-1 shard-2 gpu --out merged"))
def merge(
    parts: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The --out folders of the parts.")],
    out: flags.Out = _OUT,
) -> None:
    """Join the parts of one comparison: its shards, and its CPU and GPU jobs."""
    from codegen_diff import merge as merging
    from codegen_diff.cli.output import deliver, output
    from codegen_diff.report import files

    if any(out.resolve() == part.resolve() for part in parts):
        raise UsageError(f"{out} is one of the parts.", "Give --out another folder.")
    with output(out) as folder:
        if len({part.resolve() for part in parts}) < len(parts):
            raise UsageError("A part is named twice.", "Name each once.")
        reports = {part: files.load(part) for part in parts}
        merged = merging.merge({str(part): report for part, report in reports.items()})
        for part, report in reports.items():
            folder.copy_sources(part, report)
        status = deliver(merged, folder)
    raise typer.Exit(status)


@app.command(hidden=True, epilog=_examples("restate earlier-out BASE HEAD"))
def restate(folder: Path, base: str, head: str, out: flags.Out = _OUT) -> None:
    """Write the report in FOLDER again for two other commits, for which the Action has found that it holds."""
    from codegen_diff.cli.output import deliver, output
    from codegen_diff.report import files
    from codegen_diff.report.restate import restated

    with output(out) as to:
        report = restated(files.load(folder), base, head)
        to.copy_sources(folder, report)
        status = deliver(report, to)
    raise typer.Exit(status)


@app.command(epilog=_examples("publish codegen-diff-out"))
def publish(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a comparison.")]) -> None:
    """Post a finished comparison to GitHub, from inside a workflow."""
    from codegen_diff.github import publish as publishing

    raise typer.Exit(publishing.publish(folder, os.environ))


@app.command(epilog=_examples("init", "init --action OWNER/codegen-diff@COMMIT"))
def init(
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="Where the workflows take the Action from.",
            show_default="where this copy was installed from",
        ),
    ] = None,
    repo: flags.Repo = Path(),
) -> None:
    """Add a first fixture, settings and workflows to a repository. Nothing is overwritten."""
    from codegen_diff.cli import init as initialising
    from codegen_diff.render.text import plain
    from codegen_diff.sides.git import Repository

    for line in initialising.init(Repository.find(repo), action):
        print(plain(line))


@app.command(epilog=_examples("bisect v1.0 -k rms_norm", "bisect v1.0 main --fail-on worse"))
def bisect(
    context: typer.Context,
    good: Annotated[str, typer.Argument(help="A commit at which all was well.")],
    bad: Annotated[str, typer.Argument(help="A later one at which it is not.")] = "HEAD",
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="What makes a commit bad: broken, checks, worse or changed.",
            show_default="the first of broken, checks and changed that BAD meets",
        ),
    ] = None,
    verify: flags.Verify = None,
    keyword: flags.Keyword = None,
    backend: flags.Backend = None,
    device: flags.Device = None,
    pytest: flags.Pytest = None,
    builtin: flags.Builtin = False,
    repo: flags.Repo = Path(),
    gpu: flags.Gpu = None,
    python: flags.Python = None,
    jobs: flags.Jobs = None,
    cache_dir: flags.CacheDir = None,
    no_cache: flags.NoCache = False,
) -> None:
    """Find the first commit at which a case changed, broke or passed a limit. Exit status 1: there is none."""
    from codegen_diff.cli import bisect as bisecting
    from codegen_diff.cli.output import show_bisection
    from codegen_diff.sides.git import Repository

    options = flags.options(context.params)
    repository = Repository.find(repo)
    with progress() as bar:
        found = bisecting.bisect(repository, good, bad, options, bar)
    show_bisection(found, repository, options.fail_on)
    raise typer.Exit(int(found is None))


@app.command(epilog=_examples("demo"))
def demo(
    context: typer.Context,
    out: flags.Out = _OUT,
    python: flags.Python = None,
    cache_dir: flags.CacheDir = None,
    verify: flags.Verify = None,
) -> None:
    """Run a real comparison in a scratch repository. Its gate fails on purpose, and the exit status is still 0."""
    from codegen_diff import run
    from codegen_diff.cli import demo as example
    from codegen_diff.cli.output import deliver, output
    from codegen_diff.sides.git import Repository

    with output(out) as folder, tempfile.TemporaryDirectory(prefix="codegen-diff-demo-") as scratch:
        options = flags.options(context.params)
        example.create(Path(scratch))
        repository = Repository.find(Path(scratch))
        with progress() as bar:
            sides = run.revisions(repository, "main", "pull-request")
            report = run.compare(repository, *sides, options, folder, bar)
        deliver(report, folder)
    raise typer.Exit(int(any(case.status in ("broken", "still-broken") for case in report.cases)))
