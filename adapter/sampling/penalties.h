#pragma once

#include "adapter/sampling/candidates.h"
#include "adapter/sampling/settings.h"
#include "adapter/sampling/token_tally.h"

namespace kcpp {

// The repetition, presence and frequency penalties. `uses` is scratch memory.
void apply_penalties(Candidates& candidates, const Tokens& history, const SamplingSettings& settings, TokenTally& uses);

} // namespace kcpp
