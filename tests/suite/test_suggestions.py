from types import SimpleNamespace

from codegen_diff.records.cases import Case, Limit
from codegen_diff.suite import suggestions
from codegen_diff.suite.assertions import Assertions


def measured(device, limits=(), **metrics):
    case = Case("id", "f.py", 1, "f", "inductor", device, limits=list(limits))
    return Assertions(case, devices=frozenset({"cpu", "cuda"})), SimpleNamespace(metrics=metrics)


def test_limits_cover_every_case_that_they_apply_to_and_only_estimates_get_headroom():
    cases = [
        measured("cpu", [Limit("kernels", 2, 2, 1)], kernels=1, loop_nests=2),
        measured("cuda", kernels=3, estimated_ns=1_234_567, occupancy=50, flops=8),
        measured("cuda", kernels=2, estimated_ns=9, occupancy=25, flops=8),
    ]

    text = suggestions.keyword(suggestions.limits(cases))

    assert text == 'limits={"kernels": 3, "loop_nests": 2, "occupancy": (25, None), "estimated_ns": 1_360_000}'
