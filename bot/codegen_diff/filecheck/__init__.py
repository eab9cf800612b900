"""Check FileCheck assertions: `parse` reads a fixture's comments, and `run` gives each directive a result."""

from codegen_diff.filecheck.directive import Directive, DirectiveError, Result
from codegen_diff.filecheck.matcher import run
from codegen_diff.filecheck.parser import parse, prefixes
from codegen_diff.filecheck.vacuous import vacuous_comments

__all__ = ["Directive", "DirectiveError", "Result", "parse", "prefixes", "run", "vacuous_comments"]
