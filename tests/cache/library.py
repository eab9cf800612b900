"""A library in which each number stands for one kind of edit, and the cases that use it."""

import re

FILES = {
    "lib/__init__.py": "",
    "lib/model.py": """
        import functools

        import torch

        SCALE = <global>
        TABLE = {}


        def never_called():
            return <unused>


        def register(function):
            TABLE[function.__name__] = <at_import>
            return function


        def shifted(by):
            def decorate(function):
                return functools.wraps(function)(lambda x: function(x) + by)

            return decorate


        @register
        @shifted(<decorator>)
        def activation(x):
            return x.relu() * <traced>


        def width():
            label = <refactor>
            return 8 * <called>


        class Block(torch.nn.Module):
            OFFSET = <attribute>

            def forward(self, x, power=<default>):
                for _ in range(7):
                    x = activation(x.sin() * SCALE + self.OFFSET)
                return x.cos() ** power + TABLE["activation"]


        def broken_in_two(x):
            x = x.sin()
            torch._dynamo.graph_break()
            return x * <after_a_break>
    """,
    "lib/seen.py": '''
        import inspect
        import sys


        def documented():
            """<docstring>"""


        def quoted():
            return 0  # <comment>


        def named():
            local_<local> = 0


        def docstring():
            return documented.__doc__


        def source():
            return inspect.getsource(quoted)


        def names():
            return named.__code__.co_varnames


        def line():
            return sys._getframe().f_lineno
    ''',
    "lib/compiler.py": """
        import contextlib
        from unittest import mock

        import torch

        from lib import model


        def monkeypatch():
            return mock.patch.object(model, "SCALE", <monkeypatch>)


        def setting():
            return torch._inductor.config.patch({"cpp.simdlen": [None, 1][<setting> % 2]})


        def rewrite(graph):
            for node in graph.find_nodes(op="call_function", target=torch.ops.aten.pow.Tensor_Scalar):
                node.args = (node.args[0], <custom_pass>)


        def custom_pass():
            return torch._inductor.config.patch(post_grad_custom_post_pass=rewrite)


        def lowering():
            table = torch._inductor.lowering.lowerings
            other = [torch.ops.aten.tanh.default, torch.ops.aten.exp.default][<lowering> % 2]
            table[torch.ops.aten.cos.default] = table[other]
            return contextlib.nullcontext()


        def method():
            written = staticmethod(lambda x: f"{x}.cos()" + ".neg()" * <method>)
            return mock.patch("torch._inductor.codegen.cpp.CppVecOverrides.cos", written)
    """,
    "fixtures/cases.py": """
        import torch

        from codegen_diff import fixture
        from lib import compiler, model, seen


        @fixture
        def plain():
            return model.Block(), (torch.ones(model.width()),)


        @fixture(train=True)
        def trained():
            return model.Block(), (torch.ones(<fixture>, 16, requires_grad=True),)


        @fixture
        def two_graphs():
            return model.broken_in_two, (torch.ones(8),)


        @fixture(params={"how": ["monkeypatch", "setting", "custom_pass", "lowering", "method"]})
        def patched(how):
            with getattr(compiler, how)():
                yield model.Block(), (torch.ones(model.width()),)


        @fixture(backends=["custom"], params={"how": ["docstring", "source", "names", "line"]})
        def looks(how):
            return (lambda: {"value.txt": str(getattr(seen, how)())}), ()
    """,
}
_SLOT = re.compile(r"<(\w+)>")
SLOTS = sorted({slot for text in FILES.values() for slot in _SLOT.findall(text)})


def files(values=None, padding=None):
    """`padding` gives the number of comments to put before each line that has a slot."""
    values, padding = values or {}, padding or {}

    def fill(line):
        comments = sum(padding.get(slot, 0) for slot in _SLOT.findall(line))
        return "        # A comment.\n" * comments + _SLOT.sub(lambda found: str(values.get(found[1], 2)), line)

    return {name: "".join(map(fill, text.splitlines(keepends=True))) for name, text in FILES.items()}
