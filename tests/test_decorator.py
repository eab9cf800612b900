import enum

import pytest

from codegen_diff import decorator, fixture
from codegen_diff.errors import FixtureError
from codegen_diff.harness.subject import Subject
from codegen_diff.records.cases import Case


class Mode(enum.Enum):
    FAST = object()


def declare(**keywords):
    def function(): ...

    assert fixture(**keywords)(function) is function
    return decorator.declared.pop()


def test_bare_use_has_the_defaults():
    fixture(print)
    declared = decorator.declared.pop()
    assert (declared.backends, declared.devices, declared.compile, declared.train) == (
        ("inductor",),
        ("cpu",),
        True,
        False,
    )
    assert declared.combinations() == [{}]


def test_labels_hold_no_address_and_no_position():
    declared = declare(params={"a": [1, 0.5, None, "x", (2, 8), (), Mode.FAST, abs], "b": {"tiny": object()}})
    labels = [combination["a"] for combination in declared.combinations()]
    assert labels == ["1", "0.5", "None", "x", "2x8", "empty", "FAST", "abs"]
    assert {combination["b"] for combination in declared.combinations()} == {"tiny"}


def test_limits():
    limits = declare(limits={"kernels": 2, "graphs": (1, 3), "counters.x": (1, None), "allocated_bytes": 4e6}).limits
    assert limits == {
        "kernels": (None, 2),
        "graphs": (1, 3),
        "counters.x": (1, None),
        "allocated_bytes": (None, 4_000_000),
    }


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"backend": "aoti"}, "Did you mean 'backends'?"),
        ({"backends": ["indcutor"]}, "Did you mean 'inductor'?"),
        ({"devices": ["CUDA"]}, "Did you mean 'cuda'?"),
        ({"devices": []}, "has no case"),
        ({"limits": {"kernel": 1}}, "Did you mean 'kernels'?"),
        ({"limits": {"kernels": (3, 1)}}, "(lowest, highest)"),
        ({"limits": {"kernels": None}}, "(lowest, highest)"),
        ({"params": {"f": [lambda: 1]}}, "Label it"),
        ({"params": {"f": {str(object()): 1}}}, "holds an address"),
        ({"params": {"n": [1, "1"]}}, "share a label"),
        ({"params": {"n": []}}, "has no case"),
        ({"params": {"n": "abc"}}, "a list of values"),
        ({"verify": {"tol": 1}}, "rtol"),
    ],
)
def test_wrong_keywords(keywords, expected):
    with pytest.raises(FixtureError) as raised:
        declare(**keywords)
    assert expected in str(raised.value)


class CpuTensor:
    is_cpu = True


def test_a_cuda_case_may_have_inputs_on_the_cpu_only_if_it_takes_the_device(monkeypatch):
    monkeypatch.setattr("codegen_diff.harness.subject.seed", lambda: None)
    fixture(lambda **_: (abs, (CpuTensor(), 2)))
    declared, case = decorator.declared.pop(), Case("f", "f.py", 1, "f", "inductor", "cuda")
    with Subject(case, declared, {"device": "cuda"}, None).program() as program:
        assert program.callable is abs
    with pytest.raises(FixtureError, match="are on the CPU"), Subject(case, declared, {}, None).program():
        pass
