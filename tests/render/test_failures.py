"""A broken case leads with its root cause and the project's own line."""

import pytest

from codegen_diff.records import tracebacks
from codegen_diff.render import comment, failures
from reports import case, report

RAISED = """ValueError: bad size
Traceback (most recent call last):
  File "<site>/codegen_diff/harness/subject.py", line 41, in value
    given = function()
  File "./fixtures/a.py", line 8, in step
    return lib.f(x)
  File "./lib.py", line 3, in f
    return x.view(7)
           ^^^^^^^^^
  File "<site>/torch/_tensor.py", line 9, in view
    raise ValueError("bad size")
ValueError: bad size"""
DUMP = """Fatal Python error: Aborted

Thread 0x00007f (most recent call first):
  File "./loader.py", line 5 in wait

Current thread 0x00007e (most recent call first):
  File "<site>/ctypes/__init__.py", line 519 in string_at
  File "./lib.py", line 3 in f
  File "./fixtures/a.py", line 8 in step
  File "<site>/codegen_diff/worker/jobs.py", line 83 in run

Extension modules: numpy"""
ABORTED = "The process was killed by SIGABRT (Aborted)."


def test_the_comment_has_the_projects_frames_and_no_others():
    text = comment.render(report(case("a", "broken", error=RAISED)))
    assert "| ❌ | Broken: ValueError: bad size, in `return x.view(7)` | `a` | `lib.py:3` |" in text
    assert "size\n  at lib.py:3 in f: return x.view(7)\n  at fixtures/a.py:8 in step: return lib.f(x)\n```" in text
    assert "<site>" not in text


@pytest.mark.parametrize(
    "error",
    [
        f"{ABORTED}\n{DUMP}",
        "lib.py:3: scale does not compile",
        "The kernel reads out of bounds, in `tl.load(x)` at ./lib.py:3.",
        "KeyError\ntests/t.py:9: in test_a\n    f()\nlib.py:3: in f\n    d[0]\n<site>/a.py:1: in g\nE   KeyError",
        'Unsupported\n  File "<site>/torch/a.py", line 1, in g\n\nfrom user code:\n   File "./lib.py", line 3, in f',
    ],
)
def test_the_line_is_found_in_every_format(error):
    place = tracebacks.read(error).place
    assert (place.file, place.line) == ("lib.py", 3)


def test_an_error_with_no_line_of_the_project_ends_with_where_it_was_raised():
    error = 'KeyError: 1\n  File "<site>/torch/a.py", line 1, in f\n  File "<site>/torch/b.py", line 2, in g'
    assert failures.details(error, 10, 80) == ["KeyError: 1", "Raised at <site>/torch/b.py:2 in g"]


@pytest.mark.parametrize(
    ("printed", "reason"),
    [
        ("warning\n" * 500 + "double free or corruption (out)", "double free or corruption (out)"),
        ("terminate called\n  what():  bad index\nframe #0: c10::Error", "bad index"),
        ("a.cpp:4: f(): Assertion `n > 0' failed.\nStack dump:", "a.cpp:4: f(): Assertion `n > 0' failed."),
    ],
    ids=["glibc", "C++", "assert"],
)
def test_an_abort_leads_with_what_it_printed(printed, reason):
    error = tracebacks.of_process(ABORTED, f"{printed}\n{DUMP}", 100)
    assert error.partition("\n")[0] == f"The process was killed by SIGABRT (Aborted): {reason}"
    assert "codegen_diff" not in error
    assert len(error) < 600


def test_what_was_printed_before_another_crash_is_not_called_its_cause():
    error = tracebacks.of_process("Killed.", "loading\nFatal Python error: Segmentation fault", 100)
    assert error.splitlines()[:2] == ["Killed.", "loading"]
