#include "adapter/runner/rope.h"

#include <common.h>

#include <array>
#include <cmath>

namespace kcpp {
namespace {

constexpr int longest_unstretched_context = 2048;
constexpr float usual_base = 10000;
constexpr float llama_3_base = 500000;

constexpr std::array scaling_types{LLAMA_ROPE_SCALING_TYPE_UNSPECIFIED, LLAMA_ROPE_SCALING_TYPE_NONE,
                                   LLAMA_ROPE_SCALING_TYPE_LINEAR, LLAMA_ROPE_SCALING_TYPE_YARN};

bool is_set_by_hand(const RopeOptions& rope) {
    return rope.scaling != RopeScaling::from_model || rope.base > 0 || rope.scale > 0;
}

bool scales_itself(ModelFile& file) {
    const std::string type = file.metadata(".rope.scaling.type");
    return llama_model_rope_freq_scale_train(&file.dry_model()) != 1 || type == "yarn" || type == "longrope" ||
           file.has_tensor("rope_freqs|rope_factors");
}

} // namespace

float stretched_base(float base, int trained_context, int context_size) {
    if (context_size <= trained_context || context_size <= longest_unstretched_context) {
        return base;
    }
    constexpr double turn = 6.283185307179586;
    return static_cast<float>(std::pow(base, std::log(context_size / turn) / std::log(trained_context / turn)));
}

RopeOptions resolve_rope(RopeOptions options, ModelFile& file, int trained_context, int context_size) {
    if (llama_model_rope_type(&file.dry_model()) == LLAMA_ROPE_TYPE_NONE) {
        if (is_set_by_hand(options) || options.native_context > 0) {
            file.notes.emplace_back("The RoPE settings have no effect: this model has no rotary positions.");
        }
        return {};
    }
    const bool is_yarn = options.scaling == RopeScaling::from_model ? file.metadata(".rope.scaling.type") == "yarn"
                                                                    : options.scaling == RopeScaling::yarn;
    const bool has_ramp =
        options.yarn_original_context > 0 || options.yarn_beta_fast >= 0 || options.yarn_beta_slow >= 0;
    if (has_ramp && !is_yarn && options.yarn_extrapolation <= 0) {
        file.notes.emplace_back("YaRN's settings have no effect without --ropescaling yarn.");
    }
    const std::string stated = file.metadata(".rope.freq_base");
    const float base = stated.empty() ? usual_base : std::strtof(stated.c_str(), nullptr);
    const bool is_forced = options.native_context > 0;
    const int native_context = is_forced ? options.native_context : trained_context;
    const float stretched = native_context > 0 ? stretched_base(base, native_context, context_size) : base;
    if (!is_forced && (is_set_by_hand(options) || stretched == base || (base != usual_base && base != llama_3_base) ||
                       scales_itself(file))) {
        return options;
    }
    if (!std::isfinite(stretched)) {
        throw InvalidArgument(is_forced ? "native_context" : "context_size",
                              string_format("%d tokens cannot be stretched to %d", native_context, context_size));
    }
    options.base = stretched;
    options.scale = 0;
    if (stretched != base) {
        file.notes.push_back(string_format("The RoPE base is raised from %.0f to %.0f, to stretch %d tokens to %d.",
                                           base, stretched, native_context, context_size));
    }
    return options;
}

void apply_rope(const RopeOptions& rope, llama_context_params& parameters) {
    parameters.rope_scaling_type = scaling_types.at(static_cast<size_t>(rope.scaling));
    parameters.rope_freq_base = rope.base;
    parameters.rope_freq_scale = rope.scale;
    parameters.yarn_orig_ctx = rope.yarn_original_context;
    parameters.yarn_ext_factor = rope.yarn_extrapolation;
    parameters.yarn_attn_factor = rope.yarn_attention;
    parameters.yarn_beta_fast = rope.yarn_beta_fast;
    parameters.yarn_beta_slow = rope.yarn_beta_slow;
}

} // namespace kcpp
