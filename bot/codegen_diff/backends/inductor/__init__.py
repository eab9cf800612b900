"""This backend runs `torch.compile` with Inductor."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits(builds_cpp=True)
