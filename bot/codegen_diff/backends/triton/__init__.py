"""This backend runs a function that launches `@triton.jit` kernels, and compiles them for a real or virtual card."""

from codegen_diff.backends import Traits

TRAITS = Traits(keywords=("train",), always_needs_card=True, any_vendor=True, distribution="(pytorch_)?triton")
