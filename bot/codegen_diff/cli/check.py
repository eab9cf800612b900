from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from codegen_diff import gate, working_tree
from codegen_diff.cli import flags
from codegen_diff.cli.output import console, output, say_where
from codegen_diff.cli.progress import progress
from codegen_diff.render import check_page, terminal
from codegen_diff.render.rows import grouped
from codegen_diff.render.text import plain
from codegen_diff.report import files
from codegen_diff.settings.options import Options
from codegen_diff.settings.registry import choose
from codegen_diff.suite import suggestions
from codegen_diff.suite.update.rewrite import rewrite
from codegen_diff.words import count, names
from codegen_diff.working_tree import Checked

EXAMPLES = ("check", "check -k rms_norm --verify all", "check --out page", "check --suggest", "check --update")


def command(
    options: flags.ReadOptions,
    verify: Annotated[
        str, typer.Option(metavar="none|all", help="Also build every case, and run it against eager.")
    ] = "none",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page with each case's metrics, assertions and listing.")
    ] = None,
    suggest: Annotated[bool, typer.Option("--suggest", help="Print each fixture's limits that hold today.")] = False,
    update: Annotated[bool, typer.Option("--update", help="Rewrite the limits and counts that fail.")] = False,
) -> int:
    """Run the working tree's assertions."""
    choose("--verify", verify, ("none", "all"))
    with output(out) if out else nullcontext() as folder:
        asked = options()
        if update:
            _update(asked)
        with progress() as bar:
            checked = working_tree.check(asked, bar, folder, whole_fixtures=suggest)
        cases = [each.result for each in checked]
        if folder:
            listings = {each.result.id: listing.text for each in checked if (listing := each.observed.listing)}
            page = check_page.render(working_tree.description(asked, folder), cases, listings)
            folder.write(files.PAGE, page.encode())
    if suggest:
        print(plain("".join(f"{text}\n\n" for text in _suggestions(checked))), end="")
    terminal.show_checks(cases, console())
    if update and gate.fails_check(cases):
        print("What still fails was left alone. --update rewrites a limit or a count only if a number mends it.")
    if folder:
        say_where(folder)
    return int(gate.fails_check(cases))


def _update(options: Options) -> None:
    with progress() as bar:
        checked = working_tree.check(options, bar, whole_fixtures=True)
    rewrites = rewrite([(each.entry, None if each.observed.fault else each.observed.listing) for each in checked])
    for each in rewrites:
        outcome = f"{each.obstacle}. Make it `{each.new}` by hand." if each.obstacle else f"became `{each.new}`"
        print(plain(f"{each.where}: `{each.old}` {outcome}"))
    print(f"Updated {count(sum(not each.obstacle for each in rewrites), 'assertion')}.\n")


def _suggestions(checked: Sequence[Checked]) -> Iterator[str]:
    """Yield a comment that names each fixture, followed by its `limits`, or by why there are none."""
    own = (each for each in checked if not each.entry.is_test)
    for (file, line), group in sorted(grouped(own, lambda each: each.entry.declared_at).items()):
        lines = [f"# {file}:{line} {names(each.result.fixture for each in group)}"]
        ran = [(each.observed.assertions, each.observed.listing) for each in group if each.observed.listing]
        if broken := [each.result.id for each in group if each.result.status == "broken"]:
            lines.append(f"# No limits: first mend {names(broken)}.")
        elif not ran:
            lines.append("# No limits: it was skipped.")
        elif not (limits := suggestions.limits(ran)):
            lines.append("# No limits: there is no metric that all of its cases have.")
        else:
            if skipped := len(group) - len(ran):
                lines.append(f"# These may not hold for its {count(skipped, 'skipped case')}.")
            lines.append(suggestions.keyword(limits))
        yield "\n".join(lines)
