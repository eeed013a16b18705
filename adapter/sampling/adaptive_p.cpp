#include "adapter/sampling/adaptive_p.h"

#include <cmath>

namespace kcpp {
namespace {

double decay_of(const SamplingSettings& settings) {
    return std::clamp<double>(settings.adaptive_decay, 0.01, 0.99);
}

} // namespace

float effective_min_p(const SamplingSettings& settings) {
    return uses_adaptive_p(settings) && settings.min_p <= 0 && settings.top_p >= 1 ? 0.002F : settings.min_p;
}

DecayingMean initial_adaptive_mean(const SamplingSettings& settings) {
    const double weight = 1 / (1 - decay_of(settings));
    return {settings.adaptive_target * weight, weight};
}

DecayingMean next_adaptive_mean(DecayingMean mean, double probability, const SamplingSettings& settings) {
    const double decay = decay_of(settings);
    return {probability + (decay * mean.sum), 1 + (decay * mean.weight)};
}

void apply_adaptive_p(Candidates& candidates, DecayingMean mean, float target) {
    const double aim = std::clamp((2.0 * target) - (mean.sum / mean.weight), 0.0, 1.0);
    const double normaliser = candidates.log_normaliser();
    candidates.change_all([=](float logit) {
        const double distance = std::abs(std::exp(logit - normaliser) - aim) / 0.3;
        return static_cast<float>(5 - (10 * distance * distance / (1 + distance)));
    });
}

} // namespace kcpp
