"""`torch.export`, then AOTInductor."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits(keywords=("options", "mode", "dynamic"), builds_cpp=True)
