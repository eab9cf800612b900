"""This backend serves any other generator: the callable returns `{name: source}`."""

from codegen_diff.backends.traits import Traits

TRAITS = Traits()
