"""The rules of the suite's coverage leave out what they name, and no more."""

import ast
import runpy
from pathlib import Path

RULES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/suite_coverage_rules.py"))
SOURCE = """
at_import = 1

def choose(x):
    if torch.version.hip and x:
        out = "other"
    elif torch.version.hip or x:
        kept = 1
    if device.type != "cpu":
        kept = 2
    else:
        out = "other"
    if not log.isEnabledFor(logging.DEBUG):
        kept = 3
    if config.debug_fusion:
        out = "debugging"
    if x:
        raise CantSplit
    raise AssertionError

def debug_str():
    out = "debugging"
"""


def test_a_branch_is_left_out_only_if_a_rule_decides_its_condition():
    tree, lines = ast.parse(SOURCE), SOURCE.splitlines()
    found = [[lines[line - 1].strip() for line in RULES["left_out"](tree, rule)] for rule in RULES["UNREACHABLE"]]
    assert found == [['out = "other"'] * 2, ["raise AssertionError"], ['out = "debugging"'] * 2]


def test_lines_that_run_on_import_are_not_counted():
    assert RULES["in_functions"](ast.parse(SOURCE)) == {*range(5, 20), 22}
