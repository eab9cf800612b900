"""This backend exports with `torch.export`, and then compiles with AOTInductor."""

from codegen_diff.backends import Traits

TRAITS = Traits(times_compiling=True, keywords=("options", "mode", "dynamic"), builds_cpp=True)
