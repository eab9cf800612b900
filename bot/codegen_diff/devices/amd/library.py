"""Load the stand-in for CUDA's runtime with an AMD card's figures. torch's ROCm build calls its cards `cuda` too."""

from codegen_diff.devices.nvidia.library import NO_DRIVER as NO_DRIVER
from codegen_diff.devices.nvidia.library import load as load
