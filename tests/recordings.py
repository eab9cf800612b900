"""Real compiler output, from `tests/recorded/`.

A folder there is one capture: `torch-VERSION/DEVICE-PROGRAM`, or one side of a harmless edit. Files are verbatim,
except that cache and project folders read `/cache` and `/project`. CUDA code was generated for a virtual H200.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.diff import diff_listings
from codegen_diff.records.captures import Capture, Source

RECORDED = Path(__file__).parent / "recorded"
NAMES = sorted({str(path.parent.relative_to(RECORDED)) for path in RECORDED.glob("torch-*/*/graph0.*.txt")})


@cache
def recording(name):
    sources = []
    for path in sorted((RECORDED / name).glob("*.txt")):
        text = path.read_text()
        title = next((role for role in ("forward", "backward") if f"_{role}']" in text[:40]), "inference")
        sources.append(Source(path.stem, "aoti" if path.stem.endswith(".cpp") else "inductor", text, title))
    assert sources, name
    return Capture(sources)


def rewritten(capture, rewrite):
    return replace(capture, sources=[replace(source, text=rewrite(source.text)) for source in capture.sources])


def edited(capture, *replacements):
    """Replaces each odd argument, which must be there, with the one after it."""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert any(old in source.text for source in capture.sources), old
        capture = rewritten(capture, lambda text, old=old, new=new: text.replace(old, new))
    return capture


def diff(base, head):
    return diff_listings(parse(base), parse(head))


def changed_lines(result):
    return [line[0] + line[1:].strip() for line in result.text.split("\n") if line[:1] in ("+", "-")]


def cpp_kernel(name, *statements, size=64):
    """A kernel as Inductor writes it, which loads `tmp0` and stores what the last statement defines."""
    body = "".join(f"        auto {statement};\n" for statement in statements)
    result = statements[-1].split()[0] if statements else "tmp0"
    return f"""{name} = async_compile.cpp_pybinding(['const float*', 'float*'], r'''
#include <torch/csrc/inductor/cpp_prefix.h>
extern "C"  void  kernel(const float* in_ptr0,
                       float* out_ptr0)
{{
    for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>({size}L); x0+=static_cast<int64_t>(1L))
    {{
        auto tmp0 = in_ptr0[static_cast<int64_t>(x0)];
{body}        out_ptr0[static_cast<int64_t>(x0)] = {result};
    }}
}}
''')
"""


def graph(*kernels, name="graph0.py", **fields):
    """A module that runs its kernels one after another."""
    steps = ["buf0, = args"]
    for at, kernel in enumerate(kernels):
        steps += [
            f"buf{at + 1} = empty_strided_cpu((64, ), (1, ), torch.float32)",
            f"{kernel.split()[0]}(buf{at}, buf{at + 1})",
        ]
    call = "".join(f"    {step}\n" for step in [*steps, f"return (buf{len(kernels)}, )"])
    return Source(name, "inductor", "\n".join([*kernels, f"def call(args):\n{call}"]), "inference", **fields)
