"""TorchScript's legacy fuser. It builds each kernel as it generates it."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits(keywords=())
