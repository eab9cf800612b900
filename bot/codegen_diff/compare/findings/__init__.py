"""Say in words what happened between two listings."""

from codegen_diff.compare.findings.change import Change
from codegen_diff.compare.findings.profile import Profile
from codegen_diff.compare.findings.selection import explain

__all__ = ["Change", "Profile", "explain"]
