"""Start a worker: its supervisor, then the server that holds the warm compiler."""

import gc
import json
import os
import socket
import subprocess
import sys
import traceback
from pathlib import Path

from codegen_diff import backends
from codegen_diff.devices import gpu, machine
from codegen_diff.harness.reach import files, lines
from codegen_diff.harness.usage import functions, source_text
from codegen_diff.records.protocol import Target, Trace, WorkerConfig, send
from codegen_diff.worker import imports, loaders, supervisor, variables
from codegen_diff.worker.reads import Reads
from codegen_diff.worker.server import last_task, serve, silence


def start(server_fd: str, supervisor_fd: str, settings: str) -> None:
    fields = json.loads(settings)
    config = WorkerConfig(**{**fields, "target": Target(**fields["target"])})
    requests = socket.socket(fileno=int(server_fd))
    requests.set_inheritable(False)
    line = supervisor.fork_under_supervision(socket.socket(fileno=int(supervisor_fd)), requests, config)
    send(requests, {"pid": os.getpid()})
    if config.command is not None:
        supervisor.start_tracing(line, config.scratch, Trace())
        if subprocess.call(config.command, shell=True) == 0:
            send(requests, {"ready": True})
        return
    machine.report_to(requests)
    try:
        _serve(requests, line, config)
    except Exception as error:
        machine.abort_if_at_fault(error)
        traceback.print_exc()
        os._exit(1)


def _serve(requests: socket.socket, line: socket.socket, config: WorkerConfig) -> None:
    # Importing torch makes a million objects that never die. Collecting them is wasted time here, and in a child it
    # would copy every page that holds one.
    gc.disable()
    reads = Reads()
    loaders.install(Path(config.keep, "bytecode"))
    loaders.own(*config.overlaid)
    functions.start(config.overlaid)
    source_text.watch()
    if config.overlaid:
        files.own(config.overlaid)
        lines.watch(config.scratch)
    with variables.loading_the_compiler(config):
        gpu.before_torch(config.target.gpu, Path(config.keep))
        from codegen_diff.worker.jobs import Runner

        gpu.after_torch()
        with gpu.trying_a_real_card(Path(config.keep)):
            for preload in backends.modules("preload"):
                preload.load(config)
    imports.note_loaded()
    imports.preloaded.update(name.partition(".")[0] for name in sys.modules)
    lines.started()
    functions.so_far()  # Each job then has fewer headers to look at.
    with line:
        if supervisor.start_tracing(line, config.scratch, reads.so_far()):
            reads.stop()
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)
    gc.enable()

    silence()
    send(requests, {"ready": True})
    job, channel = serve(requests)
    with last_task():
        Runner(config, reads, job, channel).run()
