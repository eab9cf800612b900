"""Spare each case the work that torch does for a long-lived process, and that has no bearing on generated code."""

from codegen_diff.worker.hooks import probe


def skip(gpu: bool) -> None:
    # It hashes all of Triton for the name of a cache, and uses that hash only where there is a GPU.
    if not gpu and (key := probe("torch._inductor.codecache:triton_key")):
        setattr(*key, lambda: "")
    # It flushes the processor's caches, only to log how long the guards take.
    if profiler := probe("torch._dynamo.guards:profile_guard_manager"):
        setattr(*profiler, lambda *_: 0.0)
    # It tokenizes each traced file, to name a function in a line of the log.
    if naming := probe("torch._dynamo.symbolic_convert:get_funcname"):
        setattr(*naming, lambda *_: None)
    # In a forked process a collection copies every page that it walks.
    if collecting := probe("torch._dynamo.config:run_gc_after_compile"):
        setattr(*collecting, False)
