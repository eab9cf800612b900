"""Answer the calls that a compiled function makes to CUDA's runtime, and report its launches.

On a real card each call is passed on. On a virtual one nothing is loaded, and nothing runs.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from codegen_diff.backends.cute import arguments
from codegen_diff.backends.cute.hooks import driver
from codegen_diff.devices import gpu, stream
from codegen_diff.errors import UnavailableError

_NOT_SUPPORTED = 801
_LAUNCH = "_cudaLaunchKernelEx"
_WITHOUT_EFFECT = (
    "_cudaFuncSetAttribute",
    "_cudaKernelSetAttributeForDevice",
    "_cudaSetDevice",
    "cuda_dialect_unload_library_once",
)
# These are values of `cudaLaunchAttributeID`, each with the number of integers that it holds.
_ATTRIBUTES = {2: ("cooperative", 1), 4: ("cluster", 3), 6: ("use_pdl", 1), 11: ("preferred cluster", 3)}
_callbacks: list[Any] = []
"""Compiled code holds their addresses, so they are never freed."""


class KernelSource(NamedTuple):
    function: str
    defined: tuple[str, int]
    launched: tuple[str, int]


@dataclass(frozen=True, eq=False)
class CompiledEntry:
    """This is one kernel of a compiled function. The PTX and the machine code hold all of that function's kernels."""

    symbol: str
    source: KernelSource
    ptx: str
    cubin: bytes
    parameter_types: tuple[str, ...]


@dataclass(frozen=True)
class EntryLaunch:
    entry: CompiledEntry
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_memory: int
    attributes: dict[str, tuple[int, ...]]
    arguments: list[list[arguments.Member]]


@dataclass
class _Listener:
    listen: Callable[[EntryLaunch], None]
    errors: list[BaseException] = field(default_factory=list)


_listeners: list[_Listener] = []


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int32), ("padding", ctypes.c_int32), ("values", ctypes.c_int32 * 16))


class _Config(ctypes.Structure):
    """This is CUDA's `cudaLaunchConfig_t`."""

    _fields_ = (
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("shared_memory", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("count", ctypes.c_uint32),
    )


@contextmanager
def listening(listen: Callable[[EntryLaunch], None]) -> Iterator[None]:
    """Tell `listen` of each launch. No error can pass through compiled code, so the first is raised at the end."""
    _listeners.append(listener := _Listener(listen))
    try:
        yield
    finally:
        _listeners.remove(listener)
        if listener.errors:
            raise listener.errors[0] from None


class Runtime:
    """It serves one compiled function."""

    def __init__(self, entries: dict[str, CompiledEntry], libraries: Sequence[str]) -> None:
        self._entries, self._libraries = entries, libraries
        self._handles: dict[int, CompiledEntry] = {}

    def callback(self, name: str, types: list[Any]) -> int:
        """Return the address of a C function that stands for `name`."""
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, *types)
        answer: Callable[..., int] = partial(self._simulate, name)
        if not gpu.is_virtual():
            library = next(each for each in map(ctypes.CDLL, self._libraries) if hasattr(each, name))
            answer = signature((name, library))
        _callbacks.append(function := signature(partial(self._call, name, answer)))
        return ctypes.cast(function, ctypes.c_void_p).value or 0

    def _call(self, name: str, answer: Callable[..., int], *args: Any) -> int:
        try:
            if name.startswith("_cudaLaunchKernel"):
                self._report(name, *args)
            status = answer(*args)
            if name == "_cudaLibraryGetKernel" and not status:
                self._handles[ctypes.c_size_t.from_address(args[0]).value] = self._entry(args[2])
        except BaseException as error:
            for listener in _listeners:
                listener.errors.append(error)
            return _NOT_SUPPORTED
        return status

    def _entry(self, symbol: int) -> CompiledEntry:
        name = ctypes.string_at(symbol).decode()
        if name not in self._entries:
            raise UnavailableError(f"its kernel {name[:60]} is not launched with `.launch(…)`, so it is not captured")
        return self._entries[name]

    def _report(self, name: str, *args: Any) -> None:
        if not _listeners or name != _LAUNCH:
            stream.count_native_launch()
            return
        config, entry = _Config.from_address(args[0]), self._handles[args[1]]
        given = {each.id: each.values for each in config.attributes[: config.count]}
        attributes = {label: tuple(given[key][:size]) for key, (label, size) in _ATTRIBUTES.items() if key in given}
        addresses = (ctypes.c_size_t * len(entry.parameter_types)).from_address(args[2] or 0)
        _listeners[-1].listen(
            EntryLaunch(
                entry,
                tuple(config.grid),
                tuple(config.block),
                config.shared_memory,
                {label: values for label, values in attributes.items() if any(values)},
                list(map(arguments.read, entry.parameter_types, addresses)),
            )
        )

    def _simulate(self, name: str, *args: Any) -> int:
        if name == "_cudaLibraryGetKernel":
            ctypes.c_size_t.from_address(args[0]).value = id(self._entry(args[2]))
        elif name == "_cudaLibraryLoadData":
            ctypes.c_size_t.from_address(args[0]).value = id(self)
        elif name in (
            "_cudaGetDevice",
            "_cuKernelGetAttribute",
        ):  # The latter is for a limit that is not enforced here.
            ctypes.c_int32.from_address(args[0]).value = 0
        elif name == "_cudaDeviceGetAttribute":
            ctypes.c_int32.from_address(args[0]).value = driver.attribute(args[1])
        elif name == "cuda_dialect_init_library_once":
            return self._load(*args[:3])
        elif name not in (_LAUNCH, *_WITHOUT_EFFECT):
            raise UnavailableError(f"it needs a real GPU: its CuTe DSL function calls {name.lstrip('_')}")
        return 0

    def _load(self, library: int, initialise: int, load: int) -> int:
        """Have a function that was compiled for TVM's FFI look up its kernels, at its first call."""
        if self._handles:
            return 0
        status = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(initialise)(library)
        return int(status or ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32)(load)(library, 0))
