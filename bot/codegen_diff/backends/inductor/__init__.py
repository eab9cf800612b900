"""This backend runs `torch.compile` with Inductor."""

from codegen_diff.backends import Traits

TRAITS = Traits(times_compiling=True, builds_cpp=True)
