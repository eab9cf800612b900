"""FileCheck assertions: `parse` reads a fixture's comments, and `run` gives each directive a result on a listing."""

from codegen_diff.filecheck.directive import Directive, DirectiveError, Result
from codegen_diff.filecheck.idle import idle_comments
from codegen_diff.filecheck.matcher import run
from codegen_diff.filecheck.parser import parse, prefixes

__all__ = ["Directive", "DirectiveError", "Result", "idle_comments", "parse", "prefixes", "run"]
