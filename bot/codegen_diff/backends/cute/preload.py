"""Hook CuTe DSL as soon as a project imports it. Under another backend, its launches are then counted and noted."""

from codegen_diff.backends.cute.hooks import compiling
from codegen_diff.probing import after_import
from codegen_diff.records.protocol import WorkerConfig


def load(config: WorkerConfig) -> None:
    after_import("cutlass", compiling.install)
