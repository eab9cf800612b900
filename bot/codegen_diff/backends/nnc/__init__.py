"""This backend runs NNC, TorchScript's tensor-expression fuser."""

from codegen_diff.backends import Traits

TRAITS = Traits(keywords=(), keeps_native_state=True)
