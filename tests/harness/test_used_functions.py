"""Whether a function has been used is read from its code object, which depends on the release of Python."""

import subprocess
import sys

import pytest

from codegen_diff.resources import PACKAGE
from projects import PYTHON

SCRIPT = """
import marshal, sys
sys.path.insert(0, sys.argv[1])
from codegen_diff.harness.usage import functions

SOURCE = b'''
def unused(): pass
def called(): pass
def traced(): pass
def generator(): yield
def read(): pass
def copied(): pass
def inspected(x=1): pass
class Holder:
    def __init__(self): pass
'''
functions.start([])
functions.loaded("/m.py", SOURCE, code := marshal.loads(marshal.dumps(compile(SOURCE, "/m.py", "exec"))))
exec(code, space := {})

import dis, inspect
for _ in range(300):
    space["called"]()
sys.settrace(lambda *_: None)
space["traced"]()
sys.settrace(None)
next(space["generator"]())
list(dis.get_instructions(space["read"]))
type(space["copied"])(space["copied"].__code__.replace(co_name="copy"), {})()
inspect.signature(space["inspected"])
space["Holder"]()
print(sys.version_info[1], *functions.so_far()[0].functions)
"""


@pytest.mark.parametrize("python", sorted({sys.executable, PYTHON}))
def test_a_function_is_used_once_it_is_run_or_its_bytecode_is_read(python):
    minor, *used = map(int, subprocess.check_output([python, "-c", SCRIPT, PACKAGE.parent], text=True).split())
    # In Python 3.10, reading bytecode leaves no mark. So there every function counts.
    assert used == ([2, 3, 4, 5, 6, 7, 8, 10] if minor == 10 else [3, 4, 5, 6, 7, 10])
