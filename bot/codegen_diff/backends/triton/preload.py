"""Hook Triton and Helion as soon as they are imported, under any backend, and load what every case on a card would."""

from codegen_diff.backends.triton.hooks import helion, source
from codegen_diff.devices import gpu
from codegen_diff.probing import after_import, probe
from codegen_diff.records.protocol import WorkerConfig


def load(config: WorkerConfig) -> None:
    after_import("helion", helion.install)
    after_import("triton", source.install)
    if config.warm and gpu.is_present():
        probe("triton.compiler.code_generator:CodeGenerator")
