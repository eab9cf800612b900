"""This backend runs ExecuTorch's generator, which turns `functions.yaml` into declarations and unboxed kernels."""

from codegen_diff.backends import Traits

TRAITS = Traits(distribution="executorch")
