#include "adapter/runner/state_key.h"

#include "adapter/cache/hashing.h"

#include <build-info.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace kcpp {
namespace {

namespace fs = std::filesystem;

constexpr int samples = 32;
constexpr int sample_bytes = 1 << 14;
constexpr size_t longest_path = 4096;

std::string metadata(const llama_model& model, const std::string& key) {
    std::array<char, 128> value{};
    llama_model_meta_val_str(&model, key.c_str(), value.data(), value.size());
    return value.data();
}

// As llama.cpp finds the parts of a split model: NAME-00001-of-00003.gguf and so on.
std::vector<std::string> parts_of(const std::string& path, const llama_model& model) {
    const auto parts = static_cast<int>(std::strtol(metadata(model, "split.count").c_str(), nullptr, 10));
    std::vector<std::string> paths{path};
    std::array<char, longest_path> prefix{};
    std::array<char, longest_path> part{};
    if (parts > 1 && llama_split_prefix(prefix.data(), prefix.size(), path.c_str(), 0, parts) > 0) {
        for (int index = 1; index < parts; ++index) {
            llama_split_path(part.data(), part.size(), prefix.data(), index, parts);
            paths.emplace_back(part.data());
        }
    }
    return paths;
}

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
    const std::string key = metadata(model, "general.architecture") + ".rope.scaling.original_context_length";
    const auto original = std::strtoul(metadata(model, key).c_str(), nullptr, 10);
    return original > 0 && parameters.n_ctx > original;
}

} // namespace

uint64_t file_key_of(const std::string& path) {
    std::ostringstream description;
    describe_file(fs::u8path(path), description);
    return hash_of(description.str());
}

uint64_t state_key_of(const std::string& path, const llama_model& model, const llama_context_params& parameters) {
    std::ostringstream description;
    for (const std::string& part : parts_of(path, model)) {
        describe_file(fs::u8path(part), description);
    }
    const auto describe = [&](const auto&... values) { ((description << std::hexfloat << values << ' '), ...); };
    describe(llama_commit(), LLAMA_STATE_SEQ_VERSION, parameters.type_k, parameters.type_v, parameters.flash_attn_type,
             parameters.swa_full, parameters.rope_scaling_type, parameters.rope_freq_base, parameters.rope_freq_scale,
             parameters.yarn_ext_factor, parameters.yarn_attn_factor, parameters.yarn_beta_fast,
             parameters.yarn_beta_slow, parameters.yarn_orig_ctx, uses_long_rope_factors(model, parameters));
    return hash_of(description.str());
}

} // namespace kcpp
