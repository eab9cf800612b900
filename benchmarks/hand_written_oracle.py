"""Run a project's `triton` fixtures on a real GPU with none of codegen-diff's hooks, for hand_written.py.

The resources are those that Triton and the CUDA driver report of each loaded kernel.
"""

import ctypes
import itertools
import multiprocessing
import os
import runpy
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from unittest import mock

REPEATS = 8


def launches(project: Path, cases: list[str], most: int) -> Iterator[tuple[str, list[list[dict]]]]:
    """Yield each case with its launches, each as its figures under the configs that `max-configs = most` takes.

    All processes compile at once, each a single config. One then measures, with nothing else on the card.
    """
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), context) as pool:
        wait([pool.submit(measure, project, case, 1, skipped) for case in cases for skipped in range(most)])
    with ProcessPoolExecutor(1, context) as pool:
        for case in cases:
            yield case, pool.submit(measure, project, case, most, timed=True).result()


def measure(project, case, most, skipped=0, timed=False):
    import torch
    from triton.runtime import Autotuner, JITFunction, OutOfResources

    from codegen_diff.backends.triton.hooks.watching import config_name, in_order_of_compiling
    from codegen_diff.harness import calls

    found, trials, run = [], [], JITFunction.run

    def launch(jit, *args, **kwargs):
        kernel = run(jit, *args, **kwargs)
        ns = _ns(lambda: run(jit, *args, **kwargs)) if timed else 0
        figures = {"kernel": jit.fn.__name__, "ns": ns, "resources": _resources(kernel)}
        trials[-1].append(figures) if trials else found.append([figures])
        return kernel

    def tune(tuner, *args, **kwargs):
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        pruned = {config_name(config): config for config in tuner.prune_configs(kwargs)}
        order, fitting = in_order_of_compiling(pruned), {}
        for tried, name in enumerate(order[skipped:] + order[:skipped]):
            if fitting and tried >= most:
                break
            trials.append([])
            with suppress(OutOfResources):
                tuner.fn.run(*args, **kwargs, **pruned[name].all_kwargs())
            if made := trials.pop():
                fitting[name] = made[0]
        found.append([fitting[name] for name in sorted(fitting)])

    try:
        with mock.patch.object(JITFunction, "run", launch), mock.patch.object(Autotuner, "run", tune):
            program, train = _program(project, case)
            list(calls.run(program.callable, program, train))
        torch.cuda.synchronize()
    except Exception as error:
        print(f"{case}: {error!r:.300}", flush=True)
    torch.cuda.empty_cache()
    return found


def _program(project, case):
    from codegen_diff import decorator
    from codegen_diff.harness.subject import Program

    sys.path.insert(0, str(project))
    file, _, name = case.partition("@")[0].partition("::")
    runpy.run_path(str(project / "fixtures" / f"{file}.py"))
    name, _, labels = name.rstrip("]").partition("[")
    fixture = next(each for each in reversed(decorator.declared) if each.function.__name__ == name)
    wanted = {part.rpartition("=")[2] for part in labels.split(",") if part}
    chosen = next(each for each in itertools.product(*fixture.params.values()) if set(each) == wanted)
    arguments = {param: values[label] for (param, values), label in zip(fixture.params.items(), chosen, strict=True)}
    if "device" in fixture.function.__code__.co_varnames[: fixture.function.__code__.co_argcount]:
        arguments["device"] = "cuda"
    function, args, *kwargs = fixture.function(**arguments)
    return Program(function, [args], dict(*kwargs)), fixture.train


def _resources(kernel):
    import torch

    blocks, threads = ctypes.c_int(), 32 * kernel.metadata.num_warps
    fitting = ctypes.CDLL("libcuda.so.1").cuOccupancyMaxActiveBlocksPerMultiprocessor
    if fitting(
        ctypes.byref(blocks), ctypes.c_void_p(kernel.function), threads, ctypes.c_size_t(kernel.metadata.shared)
    ):
        raise RuntimeError(f"The driver gives no occupancy for {kernel.name}.")
    occupancy = 100 * blocks.value * threads / torch.cuda.get_device_properties().max_threads_per_multi_processor
    return kernel.n_regs, kernel.n_spills, kernel.metadata.shared, round(occupancy)


def _ns(launch):
    """Return the median time of a launch. The card is kept waiting until all are queued, so the host's is left out."""
    import torch

    times = []
    for _ in range(3):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(3_000_000)
        start.record()
        for _ in range(REPEATS):
            launch()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return round(1e6 * statistics.median(times) / REPEATS)
