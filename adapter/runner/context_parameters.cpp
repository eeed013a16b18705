#include "adapter/runner/context_parameters.h"

#include "adapter/runner/llama_runner.h"

#include <algorithm>
#include <array>

namespace kcpp {
namespace {

constexpr int usual_batch_size = 512;
// Scoring a prompt takes a row of logits for every token. More rows at once would be little faster, and large.
constexpr uint32_t least_outputs = 64;

// llama.cpp keeps its list to itself.
constexpr std::array cache_types{GGML_TYPE_F16,  GGML_TYPE_F32,  GGML_TYPE_BF16, GGML_TYPE_F8_E4M3, GGML_TYPE_Q8_0,
                                 GGML_TYPE_Q5_1, GGML_TYPE_Q5_0, GGML_TYPE_Q4_1, GGML_TYPE_Q4_0,    GGML_TYPE_IQ4_NL};

ggml_type cache_type(const std::string& name, const char* field) {
    std::vector<std::string> names;
    for (const ggml_type type : cache_types) {
        if (name.empty() || name == names.emplace_back(ggml_type_name(type))) {
            return type;
        }
    }
    throw InvalidArgument(field, "must be one of " + string_join(names, ", "));
}

} // namespace

llama_context_params context_parameters(const LoadOptions& options, const Placement& placement,
                                        const Capacity& capacity, MemoryKind kind) {
    const ComputeOptions& compute = options.compute;
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = capacity.pool_size;
    parameters.n_seq_max = capacity.sequences + scratch_sequences(kind);
    parameters.n_outputs_max = std::max(parameters.n_seq_max, least_outputs);

    const int batch_size = compute.batch_size > 0 ? compute.batch_size : usual_batch_size;
    parameters.n_ubatch = compute.micro_batch_size > 0 ? compute.micro_batch_size : batch_size;
    // A step must have room for a token of every sequence.
    parameters.n_batch = std::max({static_cast<uint32_t>(batch_size), parameters.n_ubatch, parameters.n_seq_max});
    parameters.n_threads = options.threads > 0 ? options.threads : common_cpu_get_num_math();
    parameters.n_threads_batch = compute.batch_threads > 0 ? compute.batch_threads : parameters.n_threads;

    parameters.type_k = cache_type(placement.key_cache_type, "key_cache_type");
    parameters.type_v = cache_type(placement.value_cache_type, "value_cache_type");
    if (compute.no_flash_attention) {
        if (ggml_is_quantized(parameters.type_v)) {
            throw InvalidArgument("value_cache_type", "values can be quantized only with flash attention");
        }
        parameters.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    }
    parameters.offload_kqv = !placement.cache_in_ram;
    parameters.op_offload = !compute.no_op_offload;
    parameters.swa_full = compute.full_window_cache;
    parameters.kv_unified = true;
    parameters.no_perf = true;
    return parameters;
}

} // namespace kcpp
