"""This backend runs a function that launches CuTe DSL kernels, and compiles them for a real or virtual card."""

from codegen_diff.backends import Traits

TRAITS = Traits(keywords=("train",), always_needs_card=True, distribution="nvidia_cutlass_dsl")
