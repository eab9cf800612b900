"""List AMD's cards. They are virtual only, and run on torch's CUDA wheel, whose Triton compiles for them too."""

from codegen_diff.devices import nvidia
from codegen_diff.devices.amd.cards import CARDS as CARDS
from codegen_diff.devices.amd.dialect import AMDGCN
from codegen_diff.devices.amd.speeds import SPEEDS as SPEEDS

ASSEMBLY = AMDGCN
TORCH_LACKS = "torch's own compilers need its ROCm build"
variables = nvidia.variables
