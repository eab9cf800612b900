"""nvFuser. It schedules and generates a kernel only by running it, so it needs a real GPU."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits(keywords=("options",), always_needs_card=True, distribution="nvfuser.*")
