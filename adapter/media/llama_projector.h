// A projector file, on llama.cpp's mtmd.
#pragma once

#include "adapter/runner/model.h"

struct llama_model;

namespace kcpp {

// Without loading its weights. Nothing if there is no projector, or if it will not load.
MemoryUse projector_memory(const LoadOptions& options);

// Gives the model the projector that the options name, if any. `pass_size` is the most cells that the model computes
// at once. Throws LoadFailed.
void add_projector(Model& model, std::shared_ptr<llama_model> weights, const LoadOptions& options, int pass_size);

} // namespace kcpp
