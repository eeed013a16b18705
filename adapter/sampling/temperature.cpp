#include "adapter/sampling/temperature.h"

#include <cmath>

namespace kcpp {
namespace {

// Anything lower is greedy in effect, and dividing by it could overflow.
constexpr float lowest_temperature = 1e-6F;

} // namespace

float dynamic_temperature(const Candidates& candidates, const SamplingSettings& settings) {
    if (settings.dynatemp_range == 0 || settings.temperature <= 0) {
        return settings.temperature;
    }
    const CandidateList list = candidates.best_unsorted(statistics_size);
    if (count(list) == 1) {
        return settings.temperature;
    }
    const float low = std::max(settings.temperature - settings.dynatemp_range, 0.0F);
    const float high = std::max(settings.temperature + settings.dynatemp_range, 0.0F);
    const double evenness = std::min(entropy_of(list) / std::log(count(list)), 1.0);
    return static_cast<float>(low + ((high - low) * std::pow(evenness, settings.dynatemp_exponent)));
}

void apply_temperature(Candidates& candidates, float temperature) {
    if (temperature < lowest_temperature) {
        candidates.keep_best(1);
        return;
    }
    for (float& logit : candidates.logits()) {
        logit /= temperature;
    }
}

void apply_smoothing(Candidates& candidates, float factor, float curve) {
    if (factor <= 0) {
        return;
    }
    const double max = candidates.max_logit();
    const double quadratic = factor * (3.0 - curve) / 2;
    const double cubic = factor * (curve - 1.0) / 2;
    candidates.change_all([=](float logit) {
        const double gap = logit - max;
        return bounded(max + (gap * gap * ((cubic * gap) - quadratic)));
    });
}

} // namespace kcpp
