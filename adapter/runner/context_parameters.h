#pragma once

#include "adapter/runner/capacity.h"

#include <llama.h>

namespace kcpp {

// For a context that generates. Throws InvalidArgument.
llama_context_params context_parameters(const LoadOptions& options, const Placement& placement,
                                        const Capacity& capacity, MemoryKind kind);

} // namespace kcpp
