#include "adapter/runner/state_key.h"

#include "adapter/cache/hashing.h"
#include "adapter/runner/file_parts.h"
#include "adapter/runner/model_file.h"

#include <build-info.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace kcpp {
namespace {

namespace fs = std::filesystem;

constexpr int samples = 32;
constexpr int sample_bytes = 1 << 14;

// Reading all of it would double the time to load.
uint64_t sampled_hash_of(const fs::path& path, uint64_t seed) {
    std::error_code ignored;
    const uint64_t bytes = fs::file_size(path, ignored);
    uint64_t hash = hash_of(std::to_string(bytes), seed);
    std::ifstream file(path, std::ios::binary);
    std::string sample(sample_bytes, '\0');
    for (int index = 0; index < samples && file; ++index) {
        file.seekg(static_cast<std::streamoff>(bytes / samples * index));
        file.read(sample.data(), sample_bytes);
        hash = hash_of(sample, hash);
    }
    return hash;
}

// Covers what the samples miss.
uint64_t with_time_of_change(const fs::path& path, uint64_t seed) {
    std::error_code ignored;
    return hash_of(std::to_string(static_cast<int64_t>(fs::last_write_time(path, ignored).time_since_epoch().count())),
                   seed);
}

template <typename... Values> std::string spelled(const Values&... values) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text.precision(std::numeric_limits<float>::max_digits10);
    ((text << (text.tellp() > 0 ? " " : "") << std::boolalpha << values), ...);
    return text.str();
}

// LongRoPE models turn their keys by other angles once the pool is larger than their first training context.
bool uses_long_rope_factors(const llama_model& model, const llama_context_params& parameters) {
    const std::string key = architecture_of(model) + ".rope.scaling.original_context_length";
    const auto original = std::strtoul(metadata_of(model, key).c_str(), nullptr, 10);
    return original > 0 && parameters.n_ctx > original;
}

} // namespace

uint64_t file_key_of(const std::string& path) {
    return with_time_of_change(fs::u8path(path), sampled_hash_of(fs::u8path(path), 0));
}

void describe_states(ModelFacts& facts, const std::string& path, const llama_model& model,
                     const llama_context_params& parameters, const std::vector<std::string>& metadata_overrides) {
    uint64_t weights = 0;
    uint64_t changed = 0;
    const auto parts = static_cast<int>(std::strtol(metadata_of(model, "split.count").c_str(), nullptr, 10));
    for (const std::string& part : parts_of(path, parts)) {
        weights = sampled_hash_of(fs::u8path(part), weights);
        changed = with_time_of_change(fs::u8path(part), changed);
    }
    std::string overrides;
    for (const std::string& entry : metadata_overrides) {
        overrides += (overrides.empty() ? "" : ",") + entry;
    }
    facts.state_terms = {
        {"weights", spelled(weights)},
        {"engine", spelled(llama_commit(), LLAMA_STATE_SEQ_VERSION)},
        {"key cache type", ggml_type_name(parameters.type_k)},
        {"value cache type", ggml_type_name(parameters.type_v)},
        {"flash attention", llama_flash_attn_type_name(parameters.flash_attn_type)},
        {"full window cache", spelled(parameters.swa_full)},
        {"RoPE scaling", spelled(parameters.rope_scaling_type)},
        {"RoPE base", spelled(parameters.rope_freq_base)},
        {"RoPE scale", spelled(parameters.rope_freq_scale)},
        {"YaRN", spelled(parameters.yarn_ext_factor, parameters.yarn_attn_factor, parameters.yarn_beta_fast,
                         parameters.yarn_beta_slow, parameters.yarn_orig_ctx)},
        {"long RoPE factors", spelled(uses_long_rope_factors(model, parameters))},
        {"metadata overrides", overrides},
    };
    facts.state_key = hash_of(spelled(changed), key_of(facts.state_terms));
}

} // namespace kcpp
