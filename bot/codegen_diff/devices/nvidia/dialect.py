"""Classify the instructions of PTX."""

import re

from codegen_diff.devices.assembly import Dialect
from codegen_diff.devices.nvidia import ptx


def _bits(opcode: str, operands: str) -> int:
    """An asynchronous copy takes its size in bytes as an operand."""
    return 8 * int(operands.split(",")[2], 0) if opcode.startswith("cp.async") else ptx.bits(opcode)


PTX = Dialect(
    "ptx",
    re.compile(r"[ \t{]*(?:@!?%?\w+\s+)?([a-z][\w.:]*)(\s[^;]*)?;"),
    (
        (r"mma\.|wgmma\.mma|tcgen05\.mma", "tensor core"),
        (r"cp\.(reduce\.)?async\.bulk\.tensor", "tile copy"),
        (r"ld\.(volatile\.)?global(?!\.nc)|cp\.async\.c[ag]\.", "global load"),
        (r"st\.global", "global store"),
        (r"(ld|st|atom|red)\.shared|(ld|st)matrix|tcgen05\.(ld|st)", "shared memory"),
        (r"(atom|red)\.", "atomic"),
        (r"shfl|redux", "shuffle"),
        (r"m?bar|fence|cp\.async.*(wait|commit)|wgmma|tcgen05", "barrier"),
        (r"mov|ld\.param|cvta|cvt\.[su]\d+\.[su]\d+", "move"),
        (r".*\.f64", "float64"),
        (r"ex2|lg2|sin|cos|tanh|rcp|rsqrt|sqrt|div|rem", "special function"),
        (r"(?!mov|ld|st|selp).*\.(b?f16|t?f32)", "floating point"),
    ),
    _bits,
    ptx.RARE,
    re.compile(
        r"^\t\.(loc|file)\t.*\n|^\$L__(tmp|func_end)\d+:\n|^\$L__func_begin\d+:\n(\t\.loc\t.*\n\n)?"
        r"|^\t\.section\t\.debug_(?s:.*?)\}\n",
        re.MULTILINE,
    ),
    lexer="ptx",
    unlisted=re.compile(r"^\s*\.section\s+\.debug_.*?\}", re.MULTILINE | re.DOTALL),
    comment=re.compile(r'"(?:\\.|[^"\\\n])*"|(?P<comment>//[^\n]*|/\*.*?\*/)', re.DOTALL),
    derived=re.compile(r"\s*(?:\.reg\s.*%\w+<\d+>;|\.loc\s|\.file\s|\$L__(?:tmp|func_begin|func_end)\d+:)"),
    own_name=r"(?<![\w.%]){0}(?=_param_|\()",
    variable=re.compile(r"(?:%(?:r[a-z]?|p|f|fd|h|hh)|\$L__[A-Za-z_]+)(?P<name>\d+(?:_\d+)?)\b"),
)
