"""This backend generates ATen's C++ from `native_functions.yaml`. That code builds only with the rest of ATen."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits()
