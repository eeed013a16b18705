#include "adapter/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

namespace kcpp {
namespace {

uint64_t splitmix64(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + ((index + 1) * 0x9E3779B97F4A7C15U);
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
}

// The same on every platform, unlike the standard library's distributions.
double uniform_at(uint64_t seed, int index) {
    return std::ldexp(static_cast<double>(splitmix64(splitmix64(seed, 0), index) >> 11U), -53);
}

} // namespace

void validate(const SamplingSettings& settings) {
    const std::pair<const char*, float> numbers[] = {
        {"rep_pen", settings.rep_pen},
        {"rep_pen_slope", settings.rep_pen_slope},
        {"presence_penalty", settings.presence_penalty},
        {"frequency_penalty", settings.frequency_penalty},
        {"top_p", settings.top_p},
        {"min_p", settings.min_p},
        {"temperature", settings.temperature},
    };
    for (const auto& [field, value] : numbers) {
        if (!std::isfinite(value)) {
            throw InvalidArgument(field, "must be a finite number");
        }
    }
    if (settings.rep_pen <= 0) {
        throw InvalidArgument("rep_pen", "must be above 0");
    }
}

void apply_penalties(std::vector<float>& logits, const Tokens& history, const SamplingSettings& settings) {
    if (settings.rep_pen == 1 && settings.presence_penalty == 0 && settings.frequency_penalty == 0) {
        return;
    }
    struct Use {
        int times = 0;
        bool recent = false;
    };
    std::unordered_map<Token, Use> uses;
    const int range = std::max(settings.rep_pen_range, 1);
    for (int age = 0; age < std::min(range, count(history)); ++age) {
        Use& use = uses[history[count(history) - 1 - age]];
        ++use.times;
        use.recent = use.recent || age < range / 2;
    }

    const bool sloped = settings.rep_pen > 1 && settings.rep_pen_slope > 0 && settings.rep_pen_slope < 1;
    const float older_factor = sloped ? 1 + ((settings.rep_pen - 1) * settings.rep_pen_slope) : settings.rep_pen;
    for (const auto& [token, use] : uses) {
        float& logit = logits[token];
        const float factor = use.recent ? settings.rep_pen : older_factor;
        logit = logit > 0 ? logit / factor : logit * factor;
        logit -= settings.presence_penalty + (settings.frequency_penalty * static_cast<float>(use.times));
    }
}

Token Sampler::sample(const float* logits, const SamplingSettings& settings, const Tokens& history, int reply_length) {
    logits_.assign(logits, logits + vocabulary_.size());
    ban(vocabulary_.special_tokens().suppressed);
    if (settings.ban_eos_token) {
        ban(vocabulary_.special_tokens().ends);
    }
    apply_penalties(logits_, history, settings);

    const bool greedy = settings.temperature <= 0;
    select_top_k(logits_, greedy ? 1 : settings.top_k, candidates_);
    if (candidates_.empty()) {
        throw std::runtime_error("the model's output is not a number; its file may be damaged");
    }
    if (greedy) {
        return candidates_.front().token;
    }
    keep_top_p(candidates_, settings.top_p);
    keep_min_p(candidates_, settings.min_p);
    return draw(candidates_, settings.temperature, uniform_at(settings.seed, reply_length));
}

void Sampler::ban(const Tokens& tokens) {
    for (const Token token : tokens) {
        logits_[token] = -std::numeric_limits<float>::infinity();
    }
}

} // namespace kcpp
