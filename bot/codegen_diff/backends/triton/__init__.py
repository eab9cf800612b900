"""A function that launches `@triton.jit` kernels. They are compiled for the card, real or virtual."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits(keywords=("train",), always_needs_card=True, distribution="(pytorch_)?triton")
