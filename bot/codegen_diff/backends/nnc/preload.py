"""Hook TorchScript's front end under any backend, since a project may script a function as it is imported."""

from codegen_diff.backends.torchscript import hooks
from codegen_diff.records.protocol import WorkerConfig


def load(config: WorkerConfig) -> None:
    hooks.note_scripted_lines()
