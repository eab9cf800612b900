"""Which of Inductor's statements the built-in suite is measured against, and the rules that leave some out.

The rules read the source alone, and never a measurement. A statement counts against the suite unless a rule names it.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

# Paths below torch/_inductor.
PARTS = {
    "Triton code generator": ["codegen/triton*.py", "codegen/simd*.py", "codegen/block_analysis.py", "tiling_utils.py"],
    "Scheduler": ["scheduler.py"],
    "Launch heuristics": ["runtime/triton_heuristics.py", "choices.py", "heuristics/triton_codegen/*.py"],
}
NOTHING = "(?!)"


@dataclass(frozen=True)
class Rule:
    """Each pattern is a regular expression that must match the whole of a name or of an expression."""

    title: str
    definitions: str = NOTHING
    """The functions and classes that are left out whole."""
    false: str = NOTHING
    """The conditions that never hold. A branch that needs one is left out."""
    true: str = NOTHING
    raising: bool = False
    """Whether to leave out `raise` statements, other than those with which Inductor backtracks."""


_DEVICE = r"[\w.()]*(device_type|\.type)('\))?"
_OTHER = "'(cpu|hip|xpu|mtia|mps)'"
UNREACHABLE = [
    Rule(
        "other devices, vendors and builds",
        definitions=r"(ROCm|XPU)\w+|save_cpu_kernel",
        false=rf"torch\.version\.hip( is not None)?|IS_ROCM|torch\.xpu\.is_available\(\)|{_DEVICE} == {_OTHER}"
        r"|\w+\.is_cpu\(\)|.*\.major (>= 10|< 7)|config\.is_fbcode\(\)|config\.\w+_backend == 'halide'|is_nvgemm",
        true=rf"torch\.version\.hip is None|{_DEVICE} != {_OTHER}",
    ),
    Rule("errors", raising=True),
    Rule(
        "debugging, logging, profiling and Inductor's own tests",
        definitions=r"_?debug_\w+|DebugAutotuner|(start|end)_graph|_dump_launch_\w+|_?log_\w+|__repr__|__str__"
        r"|get_profiler_kwargs|codegen_nan_check|warn_mix_layout|insert_memory_check_nodes"
        r"|codegen_kernel_benchmark|imports_for_benchmark_kernel|kernel_benchmark_extra_args",
        false=r"\w*log\.isEnabledFor\(.*\)|(metrics\.)?is_metric_table_enabled\(.*\)|os\.environ\.get\('INDUCTOR_WRITE.*"
        r"|config\.(benchmark_kernel|profile_bandwidth|nan_asserts|debug_fusion|cpp\.enable_kernel_profile)"
        r"|config\.triton\.(debug_sync_\w+|proton_profiling)|[\w.]*(_TESTING_ONLY|test_configs\.\w+)"
        r"|inductor_meta\.get\('profile_bandwidth'\)|autograd_profiler\._is_profiler_enabled"
        r"|self\.(dump_launch_\w+|triton_interpret)|config_comms\.reorder_sink_verbose_logging",
    ),
]
# A real H100 does reach this code, so it stays in the target's denominator. No capture times or launches a kernel.
AT_RUN_TIME = Rule(
    "timing and launching kernels",
    definitions=r"CachingAutotuner\w*|\w*CompileResult|check_autotune_cache|benchmark_\w+|speedup_by_\w+"
    r"|maybe_estimate_runtime_benchmark|_get_benchmarkable_extern_fn|_autotune_subkernels_compile_time",
)


def in_functions(tree: ast.Module) -> set[int]:
    """Return the lines of every function's body. The other lines run when the file is imported."""
    return {line for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for line in _lines(node.body)}


def left_out(tree: ast.Module, rule: Rule) -> set[int]:
    return {line for node in ast.walk(tree) for block in _blocks(node, rule) for line in _lines(block)}


def _blocks(node: ast.AST, rule: Rule) -> Iterator[list[ast.stmt]]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef) and re.fullmatch(rule.definitions, node.name):
        yield node.body
    if isinstance(node, ast.If) and (value := _value(node.test, rule)) is not None:
        yield node.orelse if value else node.body
    if rule.raising and isinstance(node, ast.Raise) and "CantSplit" not in ast.unparse(node):
        yield [node]


def _value(test: ast.expr, rule: Rule) -> bool | None:
    """Evaluate a condition as far as the rule decides it: `hip and x` is False, and `hip or x` is None."""
    if isinstance(test, ast.BoolOp):
        values, decisive = {_value(each, rule) for each in test.values}, isinstance(test.op, ast.Or)
        return decisive if decisive in values else None if None in values else not decisive
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return None if (value := _value(test.operand, rule)) is None else not value
    text = ast.unparse(test)
    return True if re.fullmatch(rule.true, text) else False if re.fullmatch(rule.false, text) else None


def _lines(block: list[ast.stmt]) -> range:
    return range(block[0].lineno, block[-1].end_lineno + 1) if block else range(0)
