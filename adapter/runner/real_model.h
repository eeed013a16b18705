// Gives a model's file to what can compute it.
#pragma once

#include "adapter/runner/llama_loader.h"
#include "adapter/rwkv/rwkv_loader.h"

namespace kcpp {

inline Model load_real_model(const LoadOptions& options) {
    return rwkv::is_rwkv_file(options.path) ? rwkv::load_rwkv_model(options) : load_llama_model(options);
}

inline MemoryEstimate estimate_real_model(const LoadOptions& options) {
    return rwkv::is_rwkv_file(options.path) ? rwkv::estimate_rwkv_model(options) : estimate_llama_model(options);
}

} // namespace kcpp
