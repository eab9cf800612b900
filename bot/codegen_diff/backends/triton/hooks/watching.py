"""Report each launch of a `@triton.jit` kernel, and take `@triton.autotune`'s choice by a rule and not by timing."""

import hashlib
import operator
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from codegen_diff.backends.triton.hooks.building import building
from codegen_diff.devices import gpu
from codegen_diff.errors import lead_with
from codegen_diff.harness import calls
from codegen_diff.harness.places import Places
from codegen_diff.harness.timeline import eager
from codegen_diff.listing.context import without_names
from codegen_diff.probing import find, get, probe, wrapped

_AUTOTUNER = "triton.runtime.autotuner:Autotuner.run"
_UNFIT = (
    "triton.runtime.errors:OutOfResources",
    "triton.runtime.errors:PTXASError",
    "triton.compiler.errors:CompileTimeAssertionFailure",
)
_IN_A_LABEL = ("num_warps", "num_stages")
_SETTINGS = {"key": "keys", "reset_to_zero": "reset_to_zero", "restore_value": "restore_value"}


@dataclass(frozen=True)
class KernelLaunch:
    jit: Any
    kernel: Any
    """Triton's `CompiledKernel`."""
    arguments: dict[str, Any]
    grid: tuple[int, ...] | None
    """It is None if the kernel was only warmed up."""
    tuned: "Autotuning | None" = None
    options: dict[str, Any] = field(default_factory=dict)
    """What it tells the compiler beside the warps and the stages, such as `maxnreg`."""

    @property
    def constants(self) -> dict[str, Any]:
        return {param.name: self.arguments[param.name] for param in self.jit.params if param.is_constexpr}


@dataclass
class Autotuning:
    settings: dict[str, list[tuple[int, str]]]
    trials: dict[str, KernelLaunch] = field(default_factory=dict)
    """The launch that each config which fits the card would make. The first is the one that the rule chose."""
    unfit: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    hooked: set[str] = field(default_factory=set)
    """The configs that have a `pre_hook`."""


@dataclass
class _Watcher:
    places: Places
    launching: bool
    listen: Callable[[KernelLaunch | str], None]
    _tuning: Autotuning | None = None
    _trial: str | None = None
    _known: dict[Any, Any] = field(default_factory=dict)
    """The function of each kernel that was compiled."""

    def launch(self, original: Callable[..., Any], jit: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        kernel = original(jit, *args, grid=grid, warmup=True, **kwargs)
        if kernel is None:
            return None
        if not hasattr(kernel, "sites"):  # It was compiled before the case began, as its file was imported.
            jit.device_caches.clear()
            kernel = original(jit, *args, grid=grid, warmup=True, **kwargs)
        self._known[kernel] = jit
        bound = jit.signature.bind(*args, **{name: kwargs[name] for name in jit.arg_names if name in kwargs})
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        sizes = None if warmup else tuple(grid(arguments) if callable(grid) else grid)
        options = {} if self._tuning else {name: kwargs[name] for name in kwargs.keys() - {*arguments, *_IN_A_LABEL}}
        launch = KernelLaunch(jit, kernel, arguments, sizes, None if self._trial else self._tuning, options)
        _require_room(launch)
        launch = _with_a_valid_grid(launch)
        if self._tuning and self._trial:
            self._tuning.trials[self._trial] = launch
            return kernel
        self._report(launch)
        if self.launching and not warmup:
            original(jit, *args, grid=grid, warmup=False, **kwargs)
        return kernel

    def launcher(self, original: Callable[..., Any], kernel: Any, grid: Any) -> Callable[..., Any]:
        """Handle `compiled[grid](…)`, with which a project launches a kernel that it has warmed up or compiled."""
        run = original(kernel, grid)

        def launch(*args: Any, **kwargs: Any) -> Any:
            if (jit := self._known.get(kernel)) and len(args) == len(jit.arg_names):
                arguments = dict(zip(jit.arg_names, args, strict=True))
                self._report(_with_a_valid_grid(KernelLaunch(jit, kernel, arguments, tuple(grid))))
            else:
                self.listen(kernel.name)
            return run(*args, **kwargs) if self.launching else None

        return eager.unseen(launch)

    def _report(self, launch: KernelLaunch) -> None:
        if launch.grid is not None and self.launching and gpu.is_virtual():
            _require_pointers(launch)
        self.listen(launch)

    def tune(self, original: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
        """Choose the first config by name that fits the card, so that the order of the list does not matter."""
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        pruned = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
        configs = {config_name(config): config for config in pruned}
        tuning = Autotuning({name: _parameters(tuner, getattr(tuner, held)) for name, held in _SETTINGS.items()})
        tuning.hooked = {name for name, config in configs.items() if config.pre_hook}
        error: Exception = ValueError(f"No config of {tuner.base_fn.__name__} is left after pruning.")
        most = self.places.config.target.max_configs or len(configs)
        with mock.patch.object(self, "_tuning", tuning):
            for name in in_order_of_compiling(configs, self.places.job.unshared_configs):
                if tuning.trials and len(tuning.trials) + len(tuning.unfit) >= most:
                    tuning.left_out.append(name)
                    continue
                try:
                    self._try(tuner, name, configs[name], args, kwargs)
                except tuple(getattr(*found) for found in map(probe, _UNFIT) if found) as unfit:
                    tuning.unfit[name], error = why_unfit(unfit), unfit
            if not tuning.trials:
                raise error
            tuning.trials = dict(sorted(tuning.trials.items()))
            chosen = configs[next(iter(tuning.trials))]
            with mock.patch.object(tuner, "configs", [chosen]):
                if len(pruned) > 1 and self.launching:  # The autotuner resets after its timings.
                    tuner.pre_hook({**tuner.nargs, **kwargs, **chosen.all_kwargs()}, reset_only=True)
                return original(tuner, *args, **kwargs)

    def _try(self, tuner: Any, name: str, config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if config.pre_hook:  # It may set a tensor descriptor's block shape, which the kernel is specialised for.
            config.pre_hook({**tuner.nargs, **kwargs, **config.all_kwargs()})
        with mock.patch.object(self, "_trial", name):
            tuner.fn.run(*args, **kwargs, **config.all_kwargs())


@contextmanager
def watching(
    places: Places, launching: bool = True, listen: Callable[[KernelLaunch | str], None] = lambda _: None
) -> Iterator[None]:
    """Tell `listen` of each launch, or only of the kernel's name if no more is known of it.

    Without `launching`, kernels are only compiled.
    """
    watcher = _Watcher(places, launching, listen)
    with (
        building(Path(places.config.keep, "triton")),
        eager.unseen_method("triton.runtime.jit:JITFunction.run", watcher.launch),
        eager.unseen_method(_AUTOTUNER, watcher.tune),
        eager.unseen_method("triton.compiler.compiler:CompiledKernel.__getitem__", watcher.launcher),
    ):
        yield


def label_of(settings: dict[str, Any]) -> str:
    """Format settings alike in every process, whatever the order that they were given in."""
    values = {name: getattr(value, "__name__", getattr(value, "value", value)) for name, value in settings.items()}
    return " ".join(f"{name}={values[name]}" for name in sorted(values))


def config_name(config: Any) -> str:
    return label_of({name: value for name, value in config.all_kwargs().items() if (name, value) != ("num_ctas", 1)})


def in_order_of_compiling(configs: Iterable[str], last: Collection[str] = ()) -> list[str]:
    """Order configs by a hash, so that the first few are a fair sample, and the same few on both sides."""
    return sorted(configs, key=lambda name: (name in last, hashlib.sha256(without_names(name).encode()).digest(), name))


def _parameters(tuner: Any, names: list[str]) -> list[tuple[int, str]]:
    return [(position, name) for position, name in enumerate(tuner.arg_names) if name in names]


def why_unfit(error: Any) -> str:
    if isinstance(error, get(_UNFIT[0])):
        unit = {"shared memory": "bytes of ", "tensor memory": "columns of "}.get(error.name, "")
        return f"it needs {error.required:,} {unit}{error.name}, and the card allows {error.limit:,}"
    return "it does not assemble" if isinstance(error, get(_UNFIT[1])) else "it fails a `static_assert`"


def _require_room(launch: KernelLaunch) -> None:
    """Load the kernel. Only then does Triton hold its shared memory, threads and tensor memory against the card's."""
    kernel = launch.kernel
    try:
        kernel._init_handles()
    except get(_UNFIT[0]) as error:
        kernel.module = None  # It would count as loaded, and pass the next time.
        raise _refusal(error, launch, why_unfit(error)) from None


def _with_a_valid_grid(launch: KernelLaunch) -> KernelLaunch:
    """Refuse the grids that Triton's launcher and the card refuse. An autotuner does not survive those either."""
    if launch.grid is None:
        return launch
    try:
        grid = tuple(map(operator.index, launch.grid))
    except TypeError as error:
        raise _refusal(error, launch, f"its grid {launch.grid} is not made of integers") from None
    largest = gpu.toolchain().largest_grid(launch.kernel.metadata)
    for axis, (size, most) in enumerate(zip(grid, largest, strict=False)):
        if not 0 <= size <= most:
            reason = f"its grid {grid} has {size:,} blocks on axis {axis}, and the card allows {most:,}"
            raise _refusal(RuntimeError(reason), launch, reason)
    return replace(launch, grid=grid)


def _require_pointers(launch: KernelLaunch) -> None:
    """Refuse what Triton's launcher refuses on a real card. That can reach pinned memory, and takes a null pointer."""
    for name, value in launch.arguments.items():
        for tensor in (getattr(each, "base", each) for each in (value if isinstance(value, tuple) else [value])):
            if isinstance(tensor, torch.Tensor) and tensor.is_cpu and tensor.numel() and not tensor.is_pinned():
                reason = f"`{name}` is a tensor on the CPU, which the card cannot reach"
                raise _refusal(ValueError(reason), launch, reason)


def _refusal(error: Exception, launch: KernelLaunch, reason: str) -> Exception:
    """Lead the error with the line that makes the launch."""
    loaded = filter(None, map(sys.modules.get, ("torch", "triton", "helion", "codegen_diff")))
    libraries = tuple(f"{Path(module.__file__ or '').parent}/" for module in loaded)
    code, frame = launch.jit.fn.__code__, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(libraries):
        frame = frame.f_back
    in_graph = frame.f_code.co_filename.startswith("<")
    file, line = (code.co_filename, code.co_firstlineno) if in_graph else (frame.f_code.co_filename, frame.f_lineno)
    return lead_with(error, f"{file}:{line}: the card would refuse to launch {code.co_name}: {reason}", whole=True)


@contextmanager
def tuning(places: Places) -> Iterator[list[tuple[KernelLaunch, Callable[[str], float]]]]:
    """Yield a list that grows by each launch under `@triton.autotune`, with a function that times its configs."""
    launched: list[Any] = []
    tuned = []

    def run(original: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
        kept = calls.copies(args)
        result = original(tuner, *args, **kwargs)
        tuned.append((launched[-1], _bench(tuner, kept, kwargs)))
        return result

    with watching(places, listen=launched.append), wrapped(find(_AUTOTUNER), run):
        yield tuned


def _bench(tuner: Any, args: list[Any], kwargs: dict[str, Any]) -> Callable[[str], float]:
    def milliseconds(name: str) -> float:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        config = next(config for config in tuner.prune_configs(kwargs) if config_name(config) == name)
        return float(tuner._bench(*args, config=config, **kwargs)[0])

    return milliseconds
