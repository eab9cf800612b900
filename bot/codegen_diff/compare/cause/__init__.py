"""Find the changed line of the project that caused a change in generated code."""

from codegen_diff.compare.cause.blame import Blame, Evidence

__all__ = ["Blame", "Evidence"]
