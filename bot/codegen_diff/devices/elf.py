"""Read a kernel's machine code from the ELF file in which every vendor's compiler leaves it."""

import hashlib
import struct
from collections.abc import Iterator

_MAGIC = b"\x7fELF\x02\x01"
"""This starts a file of 64 bits with the low byte first."""
_CODE = (b".text", b".rodata", b".data", b".nv.constant", b".nv.global")
_NO_BITS = 8


def code_digest(binary: bytes) -> str:
    """Digest the instructions and their constants, without names or line numbers. Any other file has no digest."""
    parts = [data for name, data in _sections(binary) if name.startswith(_CODE)] if binary.startswith(_MAGIC) else []
    whole = b"".join(hashlib.sha256(data).digest() for data in parts)
    return hashlib.sha256(whole).hexdigest()[:16] if parts else ""


def _sections(binary: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the name and the contents of each section that has any."""
    table, entry_size, number, of_names = struct.unpack_from("<Q10xHHH", binary, 0x28)
    headers = [struct.unpack_from("<II16xQQ", binary, table + index * entry_size) for index in range(number)]
    for name, kind, start, size in headers:
        if kind != _NO_BITS:
            at = headers[of_names][2] + name
            yield binary[at : binary.index(0, at)], binary[start : start + size]
