"""Compile a hand-written kernel so that its code leads back to its source lines, and keep it for other runs.

Triton's own cache key holds line numbers, so an edit above a kernel would compile it again. Here the front end gives
each place in the source a number, in the order in which it meets them, and writes that as the column of line 1. Its IR
then says all that decides the code and nothing of where the source stands, so it serves as the key.
"""

import copy
import fcntl
import hashlib
import os
import tempfile
import traceback
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from codegen_diff.devices.interpreter import frontend
from codegen_diff.errors import lead_with
from codegen_diff.harness.reach import lines
from codegen_diff.probing import all_wrapped, find, get, probe, wrapped

_BUILDER = "triton._C.libtriton:ir.builder"
_GENERATOR = "triton.compiler.code_generator"
_MANGLE = "triton.runtime.jit:mangle_type"
_NO_FILE = "unknown"
_LARGEST_COLUMN = 65_535
Sites = dict[int, tuple[str, int]]
"""The file and the line of each number, unless they are of Triton's own library."""


class SpecialisedParameter(NamedTuple):
    name: str
    kind: str
    """Its type in Triton's signature, such as `*fp16`, `i32` or `constexpr`."""
    constant: Any
    hints: tuple[tuple[str, int], ...]


Specialisation = tuple[SpecialisedParameter, ...]


@contextmanager
def building(folder: Path) -> Iterator[None]:
    """Within the block, each kernel that `@triton.jit` compiles is kept in `folder`, and has `sites`."""

    def compile_one(original: Callable[..., Any], jit: Any, *args: Any, **kwargs: Any) -> Any:
        compile = jit.compile
        with mock.patch.object(jit, "compile", lambda source, **given: _built(compile, source, given, folder)):
            return original(jit, *args, **kwargs)

    with wrapped(find("triton.runtime.jit:JITFunction._do_compile"), compile_one), _placing_errors():
        yield


def specialisation(kernel: Any) -> Specialisation:
    """Read what a kernel is compiled for, of each parameter that is one number or pointer and no `constexpr`."""
    source = kernel.src
    return tuple(
        SpecialisedParameter(
            param.name, kind, source.constants.get((at,)), tuple(map(tuple, source.attrs.get((at,), ())))
        )
        for at, param in enumerate(source.fn.params)
        if not param.is_constexpr and isinstance(kind := source.signature.get(param.name), str) and "<" not in kind
    )


def fits(known: Specialisation, arguments: dict[str, Any]) -> bool:
    """Say whether a kernel that is compiled for `known` can take these arguments."""

    def takes(parameter: SpecialisedParameter, value: Any) -> bool:
        if parameter.kind == "constexpr":
            return not hasattr(value, "dtype") and value == parameter.constant
        if parameter.kind.startswith("*"):
            return hasattr(value, "data_ptr") and get(_MANGLE)(value) == parameter.kind
        return isinstance(value, (int, float)) and not value % dict(parameter.hints).get("tt.divisibility", value or 1)

    return all(each.name in arguments and takes(each, arguments[each.name]) for each in known)


@cache
def specialised(kernel: Any, known: Specialisation) -> Any:
    """Return the kernel with its own config, as it is compiled for `known`."""
    source = copy.copy(kernel.src)
    source.signature, source.constants, source.attrs = map(dict, (source.signature, source.constants, source.attrs))
    for name, kind, constant, hints in known:
        path = (source.fn.arg_names.index(name),)
        source.signature[name], source.attrs[path] = kind, list(map(list, hints))
        source.constants.pop(path, None)
        source.constants |= {path: constant} if kind == "constexpr" else {}
    return kernel.rebuild(source)


def _built(compile: Callable[..., Any], source: Any, given: dict[str, Any], folder: Path) -> Any:
    knobs, compiler = get("triton:knobs"), "triton.compiler.compiler"
    backend = get(f"{compiler}:make_backend")(given["target"])
    options = backend.parse_options(dict(given["options"]))
    with knobs.compilation.scope():
        knobs.compilation.disable_line_info = False
        with _numbering() as sites:
            module = frontend.generate(source, backend, options)
        prepared, digest = copy.copy(source), hashlib.sha256(module.str().encode()).hexdigest()
        prepared.hash, prepared.make_ir = lambda: digest, lambda *_: module
        variables = get(f"{compiler}:get_cache_invalidating_env_vars")()
        key = hashlib.sha256(
            get(f"{compiler}:get_cache_key")(prepared, backend, options, variables).encode()
        ).hexdigest()
        # These put other code in place of the compiler's, and the key does not cover it.
        overridden = getattr(options, "ir_override", None) or knobs.compilation.override
        overridden = overridden or getattr(knobs.runtime, "add_stages_inspection_hook", None)
        archive = Path(tempfile.mkdtemp() if overridden else folder, f"{key}.zip")
        try:
            files = _unpacked(archive, lambda: compile(prepared, **given).metadata_group)
        except Exception as error:
            code = source.fn.fn.__code__
            raise lead_with(
                error, f"{code.co_filename}:{code.co_firstlineno}: {source.name} does not compile"
            ) from None
    kernel = get(f"{compiler}:CompiledKernel")(source, files, key)
    kernel.sites, kernel.rebuild = sites, lambda other: _built(compile, other, given, folder)
    return kernel


def _unpacked(archive: Path, build: Callable[[], dict[str, str]]) -> dict[str, str]:
    """Return the paths of a kernel's files. While one process builds it, any other that needs it waits."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with archive.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not zipfile.is_zipfile(archive):  # An archive's directory is written last.
            built = build()
            with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
                for name, path in built.items():
                    files.write(path, name)
            return built
        os.utime(archive)
        with zipfile.ZipFile(archive) as files:
            into = tempfile.mkdtemp()
            return {name: files.extract(name, into) for name in files.namelist()}


@contextmanager
def _numbering() -> Iterator[Sites]:
    sites: Sites = {}
    numbers: dict[tuple[Any, ...], int] = {}
    library = _library()

    def place(original: Callable[..., Any], builder: Any, *where: Any) -> Any:
        if isinstance(where[0], str):
            number = min(numbers.setdefault(where, len(numbers) + 1), _LARGEST_COLUMN)
            if not where[0].startswith(library):
                sites.setdefault(number, where[:2])
                lines.note(*where[:2])
            where = (_NO_FILE, 1, number)
        return original(builder, *where)

    hooks = [(target, place) for name in ("set_loc", "create_loc") if (target := probe(f"{_BUILDER}.{name}"))]
    # With line information, Triton would name each temporary after the variable that its statement sets.
    if naming := probe(f"{_GENERATOR}:CodeGenerator._name_loc_prefix"):
        hooks.append((naming, lambda *_: nullcontext()))
    with all_wrapped(hooks):
        yield sites


def _placing_errors() -> AbstractContextManager[None]:
    """Lead an error of the front end with its file, its line and its cause."""
    first: dict[str, str] = {}

    def generate(original: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(function, *args, **kwargs)
        except get("triton.compiler.errors:CompilationError") as error:
            # Inductor goes on after its first try fails, and then compiles a copy of the source in a file of its own.
            place, cause = _explained(error, function)
            if function.__module__.startswith("torch._inductor."):
                first.setdefault(function.__name__, cause)
            else:
                first[function.__name__] = f"{place}: {cause}"
            lead_with(error, first[function.__name__], whole=True)
            raise

    return wrapped(find(f"{_GENERATOR}:ast_to_ttir"), generate)


def _explained(error: BaseException, function: Any) -> tuple[str, str]:
    """Find the innermost node of the project's that the front end was at, and the error that all others wrap."""
    code, generator = function.fn.__code__, get(f"{_GENERATOR}:CodeGenerator")
    file, line = code.co_filename, code.co_firstlineno
    while True:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            visitor, node = frame.f_locals.get("self"), frame.f_locals.get("node")
            if (
                isinstance(visitor, generator)
                and hasattr(node, "lineno")
                and not visitor.file_name.startswith(_library())
            ):
                file, line = visitor.file_name, visitor.begin_line + getattr(node, "lineno")  # noqa: B009
        if not (hasattr(error, "error_message") and (inner := error.__cause__ or error.__context__)):
            break
        error = inner
    cause = " ".join(str(getattr(error, "error_message", error) or "").split()) or type(error).__name__
    return f"{file}:{line}", f"{function.__name__} does not compile: {cause}"


def _library() -> str:
    return f"{Path(get('triton:__file__')).parent}/"
