import sys
from dataclasses import replace
from typing import Annotated, get_args

import typer

from codegen_diff import working_tree
from codegen_diff.cli import flags
from codegen_diff.cli.progress import progress
from codegen_diff.compare import stages
from codegen_diff.cost import wording
from codegen_diff.errors import UsageError
from codegen_diff.listing.model import Listing
from codegen_diff.records.stages import CompilerStage
from codegen_diff.render.text import plain
from codegen_diff.settings.registry import choose
from codegen_diff.words import with_unit

EXAMPLES = ("show rms_norm", "show rms_norm --stage scheduler", "show rms_norm --device cuda --gpu a100 --timeline")
STAGES = get_args(CompilerStage)


def command(
    options: flags.ReadOptions,
    name: Annotated[str | None, typer.Argument(help="A case's id, a fixture's name, or a -k expression.")] = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Print each step that runs, with its cost.")] = False,
    stage: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Print what a stage of the compiler made: {', '.join(STAGES)}.")
    ] = None,
) -> int:
    """Print the working tree's listings: the text that assertions run on."""
    stage = choose("--stage", stage, STAGES) if stage is not None else None
    if stage and timeline:
        raise UsageError("--stage and --timeline are both given.", "Give one of them.")
    asked = options()
    keyword = asked.selection.keyword
    selection = replace(asked.selection, keyword=f"({name}) and ({keyword})" if name and keyword else name or keyword)
    with progress() as bar:
        observations = working_tree.observations(replace(asked, selection=selection), bar, strict=False)
    for observed in observations:
        case_id = observed.assertions.case.id
        if observed.listing and timeline:
            print(plain(f"######## {case_id}\n{_timeline(observed.listing)}"))
        elif observed.listing and stage:
            print(plain(f"######## {case_id}\n{stages.text(observed.listing, stage)}"))
        elif observed.listing:
            print(plain(f"######## {case_id}\n{observed.listing.text}"))
        else:
            why = f"is broken: {observed.error}" if observed.error else f"was skipped: {observed.skipped}"
            print(plain(f"{case_id} {why}"), file=sys.stderr)
    broken = any(observed.error for observed in observations)
    return 1 if broken else 0 if any(observed.listing for observed in observations) else 2


def _timeline(listing: Listing) -> str:
    if not listing.estimate:
        return "It has no timeline: its backend records none, or its calls ran nothing.\n"
    totals = [f"{name}: {with_unit(name, value) or f'{value:,}'}" for name, value in listing.metrics.items()]
    return "".join(f"{line}\n" for line in (*wording.timeline(listing.estimate), "== totals ==", *totals))
