"""Hook Helion as soon as a project imports it, under any backend."""

from codegen_diff.backends.triton.hooks import helion
from codegen_diff.probing import after_import
from codegen_diff.records.protocol import WorkerConfig


def load(config: WorkerConfig) -> None:
    after_import("helion", helion.install)
