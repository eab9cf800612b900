"""Have torch record the graphs of a fixture file's Inductor cases, as under `TORCH_COMPILE_DEBUG=1`.

    .venv/bin/python tests/backends/inductor/replay/record.py OUT cpu|cuda FILE [FIXTURE...]

Each case gets a folder of `OUT`. Nothing is built, and `cuda` is a virtual H100. The compiler is pinned as in a worker,
so the `output_code.py` beside each graph is what a replay should generate.
"""

import os
import runpy
import sys
import tempfile
import traceback
from inspect import signature
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[4] / "bot"))
os.environ.update(TORCH_COMPILE_DEBUG="1", ATEN_CPU_CAPABILITY="avx2", OMP_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")


def start(device, keep):
    from codegen_diff import devices
    from codegen_diff.devices import gpu
    from codegen_diff.records.protocol import Target, WorkerConfig

    os.environ["TORCH_COMPILE_DEBUG_DIR"] = keep  # Otherwise torch leaves its logs in the working directory.
    card = "h100" if device == "cuda" else "none"
    os.environ.update(devices.vendor("h100").variables(card), TORCHINDUCTOR_CACHE_DIR=f"{keep}/inductor")
    gpu.before_torch(card, Path(keep))
    import torch._inductor.compile_fx  # noqa: F401

    from codegen_diff.backends.inductor import preload

    gpu.after_torch()
    preload.load(WorkerConfig(target=Target("avx2", 8, card), scratch=keep, keep=keep))


def record(fixture, arguments, device, folder):
    import torch
    from torch._inductor.graph import GraphLowering
    from torch._inductor.virtualized import V

    from codegen_diff.backends.inductor import capture
    from codegen_diff.backends.inductor.hooks import choices, pins, stopping
    from codegen_diff.harness.subject import Subject
    from codegen_diff.records.cases import Case

    def save(code):
        with V.debug.fopen("output_code.py") as file:
            file.write(code)

    pins.start_threads()
    torch._dynamo.config.debug_dir_root = str(folder / "torch_compile_debug")
    GraphLowering.save_output_code = save
    subject = Subject(Case("", "", 0, fixture.function.__name__, "inductor", device), fixture, arguments, None)
    runnable = capture.build(subject)
    with stopping.before_the_build(), choices.fixed(), runnable.settings(), subject.program() as program:
        list(capture.calls.run(runnable.compiled(program), program, fixture.train))


def main(out, device, file, *names):
    from codegen_diff.decorator import declared

    with tempfile.TemporaryDirectory() as keep:
        start(device, keep)
        sys.path.append(str(Path(file).parent))
        runpy.run_path(file)
        for fixture in declared:
            name, wanted = fixture.function.__name__, signature(fixture.function).parameters
            if device in fixture.devices and "inductor" in fixture.backends and name in (names or [name]):
                offered = {"device": device, **{key: next(iter(each.values())) for key, each in fixture.params.items()}}
                if not os.fork():
                    try:
                        record(fixture, {key: offered[key] for key in wanted}, device, Path(out, name).absolute())
                    except Exception:
                        traceback.print_exc()
                    os._exit(0)
                os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
