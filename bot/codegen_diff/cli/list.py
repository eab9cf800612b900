import sys

from codegen_diff import working_tree
from codegen_diff.cli import flags
from codegen_diff.cli.progress import progress
from codegen_diff.records.captures import Failed
from codegen_diff.render.text import plain

EXAMPLES = ("list", "list --builtin --backend aoti")


def command(options: flags.ReadOptions) -> int:
    """Print the ids of the working tree's cases."""
    with progress() as bar:
        entries = working_tree.entries(options(), bar)
    for entry in entries:
        if (known := entry.known) is None:
            print(plain(entry.case.id))
        else:
            why = f"cannot be imported: {known.error}" if isinstance(known, Failed) else f"skips itself: {known.reason}"
            print(plain(f"{entry.case.file or entry.file.name} {why}"), file=sys.stderr)
    return int(any(entry.error for entry in entries))
