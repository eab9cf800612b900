"""Read and rewrite the host's part of a compiled function, which is MLIR in the dialect of LLVM.

That code works out each launch's grid and arguments, and calls CUDA through functions that it only declares, such as
`_cudaLaunchKernelEx`. It runs on the CPU as it is, once those functions are defined.
"""

import ctypes
import io
from collections.abc import Callable
from typing import Any

from codegen_diff.probing import get

_LAUNCH = "_cudaLaunchKernelEx"
_RUNTIME = ("_cu", "cuda_dialect_init_library_once", "cuda_dialect_unload_library_once")
_C_TYPES = {"!llvm.ptr": ctypes.c_void_p, "i32": ctypes.c_int32, "i64": ctypes.c_int64}


def redirected(module: Any, callback: Callable[[str, list[Any]], int]) -> Any:
    """Return a copy in which each function of the runtime calls the address that `callback` gives for it.

    The module itself must hold no address of this process, since a project may save it.
    """
    ir = get("cutlass._mlir:ir")
    module.operation.write_bytecode(data := io.BytesIO())
    copy = ir.Module.parse(data.getvalue(), module.context)
    for op in [each.operation for each in copy.body.operations if each.operation.name == "llvm.func"]:
        name = op.attributes["sym_name"].value
        if name.startswith(_RUNTIME) and not len(op.regions[0].blocks):
            result, _, parameters = str(op.attributes["function_type"]).removeprefix("!llvm.func<").partition(" (")
            types = [each.replace("ptr", "!llvm.ptr") for each in parameters.removesuffix(")>").split(", ") if each]
            address = callback(name, [_C_TYPES.get(each, ctypes.c_int64) for each in types])
            op.erase()
            copy.body.append(ir.Operation.parse(_definition(name, types, result, address), context=module.context))
    return copy


def _definition(name: str, types: list[str], result: str, address: int) -> str:
    names = [f"%arg{position}" for position in range(len(types))]
    parameters = ", ".join(f"{each}: {kind}" for each, kind in zip(names, types, strict=True))
    return f"""llvm.func internal @{name}({parameters}) {"" if result == "void" else "-> i32"} {{
        %address = llvm.mlir.constant({address} : i64) : i64
        %function = llvm.inttoptr %address : i64 to !llvm.ptr
        %status = llvm.call %function({", ".join(names)}) : !llvm.ptr, ({", ".join(types)}) -> i32
        llvm.return {"" if result == "void" else "%status : i32"}
    }}"""


def parameter_types(module: Any) -> dict[str, tuple[str, ...]]:
    """Return the types of each kernel's parameters, by its symbol. PTX gives only their sizes, with their padding.

    A launch takes an array of addresses, and each is that of a variable whose type is wanted:

        %slot = llvm.getelementptr %array[%index]
        %value = llvm.alloca %one x f32
        llvm.store %value, %slot
    """
    ir, found = get("cutlass._mlir:ir"), {}

    def visit(op: Any) -> Any:
        if op.name == "llvm.call" and "callee" in op.attributes and op.attributes["callee"].value == _LAUNCH:
            _, kernel, array = op.operands
            symbol = kernel.owner.operands[0].owner.attributes["global_name"].value.partition("_")[2]
            slots = sorted((use.owner for use in array.uses if use.owner.name == "llvm.getelementptr"), key=_index)
            stores = (use.owner for slot in slots for use in slot.results[0].uses)
            found[symbol] = tuple(str(store.operands[0].owner.attributes["elem_type"]) for store in stores)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def _index(slot: Any) -> int:
    if len(slot.operands) > 1:
        return int(slot.operands[1].owner.attributes["value"].value)
    return int(slot.attributes["rawConstantIndices"][0])
