#pragma once

#include "adapter/runner/model.h"

namespace kcpp {

// Sizes the model's memory on a dry run, then loads it. Throws LoadFailed, LoadCancelled or InvalidArgument.
Model load_llama_model(const LoadOptions& options);

// That dry run alone. It throws likewise, except for a model that is too big.
MemoryEstimate estimate_llama_model(const LoadOptions& options);

} // namespace kcpp
