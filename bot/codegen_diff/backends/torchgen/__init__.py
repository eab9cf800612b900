"""torchgen, which generates ATen's C++ from `native_functions.yaml`."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits()
