"""Ask Triton for the IR of a kernel that it has compiled."""

import tempfile
from typing import Any

from codegen_diff.devices.budget import CannotEmulateError
from codegen_diff.devices.interpreter import ir
from codegen_diff.probing import get


def lower(source: Any, metadata: Any) -> ir.KernelIR:
    """Run the front end again, since a cache keeps no source lines, and then the stage that inlines and simplifies."""
    if source.language.name != "TRITON" or not hasattr(source, "fn"):
        raise CannotEmulateError(f"it launches {metadata.name}, which is not written in Triton's own language")
    knobs, backend = get("triton:knobs"), get("triton.compiler.compiler:make_backend")(metadata.target)
    # The metadata has been through JSON, which makes lists of tuples.
    given = {name: value for name, value in metadata._asdict().items() if not isinstance(value, list)}
    options = backend.parse_options(given)
    with knobs.compilation.scope():
        knobs.compilation.disable_line_info = False
        module = generate(source, backend, options)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    return simplified(stages["ttir"](module, {}))


def generate(source: Any, backend: Any, options: Any) -> Any:
    """Run Triton's front end, and return its module."""
    functions = backend.get_codegen_implementation(options)
    return source.make_ir(backend.target, options, functions, backend.get_module_map(), _context(backend))


def read(text: str, target: Any) -> Any:
    """Return the module of a stage's text."""
    context = _context(get("triton.compiler.compiler:make_backend")(target))
    with tempfile.NamedTemporaryFile("w", suffix=".mlir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        module = get("triton._C.libtriton:ir").parse_mlir_module(file.name, context)
    module.context = context
    return module


def simplified(module: Any) -> ir.KernelIR:
    """Turn tensor descriptors into plain loads and stores, and parse the module."""
    mlir = get("triton._C.libtriton:ir")
    manager = mlir.pass_manager(module.context)
    get("triton._C.libtriton:passes").ttir.add_rewrite_tensor_descriptor_to_pointer(manager)
    manager.run(module, *["descriptors"] * ("str" in manager.run.__doc__))  # Triton 3.5 takes no name for the run.
    # MLIR prints the generic form of a module that is not valid, and an attribute without a dialect makes it so.
    module.set_attr("generic", mlir.builder(module.context).get_unit_attr())
    return ir.parse(module.str())


def _context(backend: Any) -> Any:
    mlir = get("triton._C.libtriton:ir")
    context = mlir.context()
    mlir.load_dialects(context)
    backend.load_dialects(context)
    return context
