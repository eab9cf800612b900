#pragma once
${static_dispatch_extra_headers}
namespace torch {
namespace executor {
${Functions_declarations}
}
}
