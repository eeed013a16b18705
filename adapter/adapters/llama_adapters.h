// Adapters on llama.cpp.
#pragma once

#include "adapter/adapters/adapter_set.h"

#include <llama.h>

namespace kcpp {

// Throws LoadFailed, with the cause and the next step.
std::shared_ptr<const Adapter> load_llama_adapter(const std::shared_ptr<llama_model>& model, const AdapterFile& file);

// Every member must have come from load_llama_adapter, for this context's model.
void apply_llama_adapters(llama_context& context, const AdapterSet& adapters);

} // namespace kcpp
