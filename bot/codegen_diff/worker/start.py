"""Start a worker: its supervisor, then the server that holds the warm compiler."""

import gc
import json
import os
import socket
import subprocess
import traceback
from pathlib import Path

from codegen_diff.protocol import Launch, Target, Trace, send
from codegen_diff.worker import gpu, loaders, machine, supervisor, variables
from codegen_diff.worker.server import serve, silence
from codegen_diff.worker.startup import Reads


def start(server_fd: str, supervisor_fd: str, settings: str) -> None:
    fields = json.loads(settings)
    launch = Launch(**{**fields, "target": Target(**fields["target"])})
    requests = socket.socket(fileno=int(server_fd))
    requests.set_inheritable(False)
    line = supervisor.fork_under_supervision(socket.socket(fileno=int(supervisor_fd)), requests, launch)
    send(requests, {"pid": os.getpid()})
    if launch.command is not None:
        supervisor.start_tracing(line, launch.scratch, Trace())
        if subprocess.call(launch.command, shell=True) == 0:
            send(requests, {"ready": True})
        return
    machine.report_to(requests)
    try:
        _serve(requests, line, launch)
    except Exception as error:
        machine.abort_if_at_fault(error)
        traceback.print_exc()
        os._exit(1)


def _serve(requests: socket.socket, line: socket.socket, launch: Launch) -> None:
    # Importing torch makes a million objects that never die. Collecting them is wasted time here, and in a child it
    # would copy every page that holds one.
    gc.disable()
    reads = Reads()
    loaders.install(Path(launch.keep, "bytecode"))
    loaders.own(*launch.overlaid)
    with variables.loading_the_compiler(launch):
        gpu.before_torch(launch)
        from codegen_diff.worker import backends, compiler, imports
        from codegen_diff.worker.hooks import chores
        from codegen_diff.worker.jobs import Runner

        chores.skip(gpu=launch.target.gpu != "none")
        compiler.load(launch)
        if launch.warm:
            backends.load("inductor")
    imports.take_stock()
    with line:
        if supervisor.start_tracing(line, launch.scratch, reads.so_far()):
            reads.stop()
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)
    gc.enable()

    silence()
    send(requests, {"ready": True})
    serve(requests, Runner(launch, reads).run)
