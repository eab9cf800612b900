"""This backend runs `torch.compile` with Inductor."""

from codegen_diff.backends import Traits

TRAITS = Traits(builds_cpp=True)
