#pragma once

#include "adapter/runner/model.h"

namespace kcpp::rwkv {

// Whether this is a GGUF file of the architecture "rwkv4". It reads a few bytes, and never throws.
bool is_rwkv_file(const std::string& path);

// As load_llama_model and estimate_llama_model.
Model load_rwkv_model(const LoadOptions& options);
MemoryEstimate estimate_rwkv_model(const LoadOptions& options);

} // namespace kcpp::rwkv
