"""Parse the example inputs in a module's benchmark harness. Nothing else gives their types and symbolic sizes."""

import re
from dataclasses import dataclass

from codegen_diff.listing.model import Buffer
from codegen_diff.listing.sizes import buffer, size_of
from codegen_diff.listing.tokens import split_items

_TENSOR = re.compile(
    r"^\s+(\w+) = rand_strided\((\(.*?\)), (\(.*?\)), device='(\w+)[^']*', dtype=torch\.(\w+)\)", re.MULTILINE
)
_INTEGER = re.compile(r"^\s+(\w+) = (-?\d{1,30})$", re.MULTILINE)


@dataclass(frozen=True)
class Examples:
    tensors: dict[str, Buffer]
    values: dict[str, int]
    """The values of integer inputs, and of the symbols that the wrapper has bound so far."""

    def learn(self, tensor: str, shape: str, strides: str) -> None:
        """Take the values of symbols from an assertion about an input."""
        if example := self.tensors.get(tensor):
            written = split_items(shape)[0] + split_items(strides)[0]
            for size, value in zip(map(size_of, written), example.shape + example.strides, strict=False):
                if isinstance(size, str) and isinstance(value, int):
                    self.values.setdefault(size, value)


def parse_examples(harness: str) -> Examples:
    tensors = {
        name: buffer(name, dtype, device, split_items(shape)[0], split_items(strides)[0], {})
        for name, shape, strides, device, dtype in _TENSOR.findall(harness)
    }
    return Examples(tensors, {name: int(value) for name, value in _INTEGER.findall(harness)})
