#pragma once

#include "adapter/runner/model.h"

#include <llama.h>

namespace kcpp {

// What the model itself tells. The sizes that it was given are left to the caller.
ModelFacts facts_of(const llama_model& model, int gpu_layers);
// For a model that was opened without weights, of whose file llama.cpp has read little.
ModelFacts facts_of_vocabulary(const llama_model& model);

} // namespace kcpp
