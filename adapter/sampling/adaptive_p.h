// Adaptive-p: favours tokens of about a target probability, and aims off by as much as recent draws have missed it.
#pragma once

#include "adapter/sampling/candidates.h"
#include "adapter/sampling/settings.h"

namespace kcpp {

// Of the probabilities that the model gave the drawn tokens, older ones counting less.
struct DecayingMean {
    double sum = 0;
    double weight = 1;
};

inline bool uses_adaptive_p(const SamplingSettings& settings) {
    return settings.adaptive_target > 0;
}

// Adaptive-p lifts every unlikely token to much the same odds, so it brings a cut of its own if there is none.
float effective_min_p(const SamplingSettings& settings);

DecayingMean initial_adaptive_mean(const SamplingSettings& settings);
DecayingMean next_adaptive_mean(DecayingMean mean, double probability, const SamplingSettings& settings);

void apply_adaptive_p(Candidates& candidates, DecayingMean mean, float target);

} // namespace kcpp
