"""This backend runs TorchScript's legacy fuser, which builds each kernel as it generates it."""

from codegen_diff.backends import Traits

TRAITS = Traits(keywords=(), keeps_native_state=True)
