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

// Reading all of it would double the time to load. The time of change covers what the samples miss.
void describe_file(const fs::path& path, std::ostream& description) {
    std::error_code ignored;
    const uint64_t bytes = fs::file_size(path, ignored);
    description << bytes << ' ' << fs::last_write_time(path, ignored).time_since_epoch().count() << ' ';
    std::ifstream file(path, std::ios::binary);
    std::string sample(sample_bytes, '\0');
    for (int index = 0; index < samples && file; ++index) {
        file.seekg(static_cast<std::streamoff>(bytes / samples * index));
        file.read(sample.data(), sample_bytes);
        description << hash_of(sample) << ' ';
    }
}

// LongRoPE models turn their keys by other angles once the pool is larger than their first training context.
bool uses_long_rope_factors(const llama_model& model, const llama_context_params& parameters) {
    const std::string key = architecture_of(model) + ".rope.scaling.original_context_length";
    const auto original = std::strtoul(metadata_of(model, key).c_str(), nullptr, 10);
    return original > 0 && parameters.n_ctx > original;
}

} // namespace

uint64_t file_key_of(const std::string& path) {
    std::ostringstream description;
    describe_file(fs::u8path(path), description);
    return hash_of(description.str());
}

uint64_t state_key_of(const std::string& path, const llama_model& model, const llama_context_params& parameters,
                      const std::vector<std::string>& metadata_overrides) {
    std::ostringstream description;
    const auto parts = static_cast<int>(std::strtol(metadata_of(model, "split.count").c_str(), nullptr, 10));
    for (const std::string& part : parts_of(path, parts)) {
        describe_file(fs::u8path(part), description);
    }
    const auto describe = [&](const auto&... values) { ((description << std::hexfloat << values << ' '), ...); };
    describe(llama_commit(), LLAMA_STATE_SEQ_VERSION, parameters.type_k, parameters.type_v, parameters.flash_attn_type,
             parameters.swa_full, parameters.rope_scaling_type, parameters.rope_freq_base, parameters.rope_freq_scale,
             parameters.yarn_ext_factor, parameters.yarn_attn_factor, parameters.yarn_beta_fast,
             parameters.yarn_beta_slow, parameters.yarn_orig_ctx, uses_long_rope_factors(model, parameters));
    for (const std::string& entry : metadata_overrides) {
        describe(entry);
    }
    return hash_of(description.str());
}

} // namespace kcpp
