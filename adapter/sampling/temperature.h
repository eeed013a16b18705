// The stages that reshape the whole distribution.
#pragma once

#include "adapter/sampling/candidates.h"
#include "adapter/sampling/settings.h"

namespace kcpp {

// The temperature that the candidates' entropy calls for; the plain one if dynamic temperature is off.
float dynamic_temperature(const Candidates& candidates, const SamplingSettings& settings);

// At 0 or less, leaves only the likeliest candidate.
void apply_temperature(Candidates& candidates, float temperature);

void apply_smoothing(Candidates& candidates, float factor, float curve);

} // namespace kcpp
