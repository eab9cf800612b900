"""Classify the instructions of AMD's CDNA cards."""

import re

from codegen_diff.devices.assembly import Dialect

_MEMORY = "(buffer|global|flat)"
_WIDTH = re.compile(r"_[us]?(byte|short|dword)(?:x(\d))?")
_BITS = {"byte": 8, "short": 16, "dword": 32}


def _bits(opcode: str, operands: str) -> int:
    """A load or a store names its size. An atomic has 32 bits unless it says otherwise."""
    if width := _WIDTH.search(opcode):
        return _BITS[width[1]] * int(width[2] or 1)
    return 64 if opcode.endswith(("_x2", "_f64")) else 32


AMDGCN = Dialect(
    stage="amdgcn",
    statement=re.compile(r"\t([a-z]\w*)([ \t][^;]*)?"),
    # A scalar load counts as control, since most of them fetch the kernel's arguments.
    classes=(
        (r"v_s?mfma", "tensor core"),
        (rf"{_MEMORY}_load", "global load"),
        (rf"{_MEMORY}_store", "global store"),
        (rf"{_MEMORY}_atomic", "atomic"),
        (r"scratch_", "spill"),
        (r"ds_(b?permute|swizzle)|v_(read|write|perm)lane|.*_dpp", "shuffle"),
        (r"ds_", "shared memory"),
        (r"s_barrier|buffer_(wbl2|inv)", "barrier"),
        (r"v_.*_f64", "float64"),
        (r"v_(exp|log|sin|cos|rcp|rsq|sqrt)_", "special function"),
        (r"v_.*_(b?f16|f32)", "floating point"),
    ),
    bits=_bits,
    rare=re.compile(r"s_trap"),
    debugging=re.compile(
        r"^\t\.(loc|file|cfi_\w+|size)\b.*\n|^\.L(tmp|func_begin|func_end)\d+:\n"
        r"|^\t\.section\t\.debug_.*\n((?!\t\.(section|text)\b).*\n)*",
        re.MULTILINE,
    ),
    lexer="amdgpu",
    unlisted=re.compile(
        r"^\t\.amdgpu_metadata\n(?s:.*?)\.end_amdgpu_metadata|^[ \t]*\.(set|type|globl|ident|text|fill)\b.*"
        r"|^\t\.section\t\"?\.(AMDGPU|note)\..*",
        re.MULTILINE,
    ),
    comment=re.compile(r'"(?:\\.|[^"\\\n])*"|(?P<comment>;.*)'),
    derived=re.compile(r"\s*\.p2align"),
    own_name=r"^{0}(?=:)|(?<=\.amdhsa_kernel ){0}$",
    # Registers are the card's own and overlap, as `v4` and `v[4:5]` do, so only labels are renumbered.
    variable=re.compile(r"\.L[A-Za-z_]+(?P<name>\d+(?:_\d+)?)\b"),
)
