"""This backend runs nvFuser, which schedules and generates a kernel only by running it, and so needs a real GPU."""

from codegen_diff.backends import Traits

TRAITS = Traits(keywords=("options",), always_needs_card=True, keeps_native_state=True, distribution="nvfuser.*")
