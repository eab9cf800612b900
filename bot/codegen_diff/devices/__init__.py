"""Describe the machines that code is generated for. Each vendor of GPUs is a folder here, with these files:

__init__.py     `CARDS`, `SPEEDS`, the dialect `ASSEMBLY` and `variables`. Both processes import it. `TORCH_LACKS` says
                why torch cannot generate code for these cards, or None. If it can: `has_gpu` and `gpu_name`.
library.py      In the worker, before torch: loads a stand-in for the vendor's runtime.
virtual.py      In the worker: makes torch and Triton take a virtual card for a real one.
toolchain.py    In the worker: reads a kernel's resources from its machine code.
"""

from typing import Any

from codegen_diff.devices import amd, nvidia
from codegen_diff.devices.assembly import Dialect
from codegen_diff.devices.card import Card
from codegen_diff.devices.speeds import Speeds

VENDORS: tuple[Any, ...] = (nvidia, amd)
CARDS: dict[str, Card] = {name: card for vendor in VENDORS for name, card in vendor.CARDS.items()}
SPEEDS: dict[str, Speeds] = {CARDS[name].name: speeds for vendor in VENDORS for name, speeds in vendor.SPEEDS.items()}
"""The speeds of each card, by the name that it gives itself."""
DIALECTS: dict[str, Dialect] = {vendor.ASSEMBLY.stage: vendor.ASSEMBLY for vendor in VENDORS}
DEFAULT_CARD = "h100"


def vendor(gpu: str = "real") -> Any:
    """Return the package of a virtual card's vendor, or else that of the real card's."""
    if gpu in CARDS:
        return next(each for each in VENDORS if gpu in each.CARDS)
    return next((each for each in VENDORS if not each.TORCH_LACKS and each.has_gpu()), VENDORS[0])
