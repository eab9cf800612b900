"""Stop AOTInductor once it has generated code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from codegen_diff.probing import find, wrapped


class _Generated(BaseException):
    """Stops the compiler. It is not an Exception, which the compiler would take for a failure of its own."""


@dataclass
class GeneratedModel:
    wrapper: str = ""
    kernels: str = ""
    proxied: str | None = None
    """The arguments, as JSON, of the operators that are called through the proxy executor."""


@contextmanager
def watching(outputs: list[GeneratedModel], build: bool) -> Iterator[None]:
    """Append each model's code to `outputs`. Without `build`, the block ends at the first model's code."""

    def note(original: Callable[..., Any], graph: Any, wrapper: str, kernels: str, *args: Any, **kwargs: Any) -> Any:
        proxied = args[0] if args else kwargs.get("serialized_extern_kernel_nodes")
        outputs.append(GeneratedModel(wrapper, kernels, proxied))
        if not build:
            raise _Generated
        return original(graph, wrapper, kernels, *args, **kwargs)

    with suppress(_Generated), wrapped(find("torch._inductor.codecache:AotCodeCompiler.compile"), note):
        yield
