#include <exception>
#include <tuple>
#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <executorch/runtime/platform/profiler.h>
#include "${fn_header}"
namespace torch {
namespace executor {
Kernel kernels[] = {
${unboxed_kernels}
};
}
}
