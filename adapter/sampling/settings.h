#pragma once

#include "adapter/runner/vocabulary.h"

#include <string>
#include <vector>

namespace kcpp {

struct LogitBias {
    Token token;
    float bias; // minus infinity bans the token
};

// The ids in sampler_order.
enum class Stage : uint8_t { top_k, top_a, top_p, tail_free, typical, temperature, penalties };
constexpr int stage_count = 7;

// As kcpp_sampling in expose.h. The values here turn each stage off.
struct SamplingSettings {
    uint64_t seed = 0;
    float guidance_scale = 1;
    std::vector<LogitBias> logit_bias;
    float dry_multiplier = 0;
    float dry_base = 1.75F;
    int dry_allowed_length = 2;
    int dry_penalty_last_n = 0;
    std::vector<std::string> dry_sequence_breakers;
    std::vector<int> sampler_order = {6, 0, 1, 3, 4, 2, 5};
    int min_keep = 1;
    int rep_pen_range = 1;
    float rep_pen = 1;
    float rep_pen_slope = 1;
    float presence_penalty = 0;
    float frequency_penalty = 0;
    int top_k = 0;
    float top_a = 0;
    float tfs = 1;
    float typical = 1;
    float top_p = 1;
    float min_p = 0;
    float temperature = 1;
    float dynatemp_range = 0;
    float dynatemp_exponent = 1;
    float smoothing_factor = 0;
    float smoothing_curve = 1;
    float nsigma = 0;
    bool infill_sampler = false;
    float xtc_threshold = 0.2F;
    float xtc_probability = 0;
    float adaptive_target = -1;
    float adaptive_decay = 0.9F;
    int mirostat = 0;
    float mirostat_tau = 5;
    float mirostat_eta = 0.1F;
};

// Throws InvalidArgument, naming the field, for a value that no stage could use.
void validate(const SamplingSettings& settings, const Vocabulary& vocabulary);

} // namespace kcpp
