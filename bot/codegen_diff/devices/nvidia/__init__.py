"""List NVIDIA's cards, and find a real one."""

import os
import subprocess
from functools import cache
from pathlib import Path

from codegen_diff.devices.nvidia.cards import CARDS as CARDS
from codegen_diff.devices.nvidia.dialect import PTX
from codegen_diff.devices.nvidia.speeds import SPEEDS as SPEEDS

ASSEMBLY = PTX
TORCH_LACKS = None


def has_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")
    return not hidden and any(Path("/dev").glob("nvidia[0-9]*"))


@cache
def gpu_name() -> str:
    """Name the real card, without its driver's version."""
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    query += [f"--id={visible.split(',')[0]}"] if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) else []
    try:
        return subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout.splitlines()[0]
    except (OSError, subprocess.SubprocessError, IndexError):
        return "NVIDIA GPU"


def variables(gpu: str) -> dict[str, str]:
    """Return the environment in which a worker sees just the card that `gpu` names."""
    if gpu == "real":  # Asking whether there is a GPU must not start CUDA, after which a process cannot fork.
        return {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    return {"CUDA_VISIBLE_DEVICES": "" if gpu == "none" else "0"}
