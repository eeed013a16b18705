#pragma once

#include "adapter/sampling/candidates.h"
#include "adapter/sampling/settings.h"
#include "adapter/sampling/token_tally.h"

namespace kcpp {

// DRY: lowers each token that would extend a repeat of earlier text. `longest_repeats` is scratch memory.
void apply_dry(Candidates& candidates, const Tokens& history, const SamplingSettings& settings,
               const Vocabulary& vocabulary, TokenTally& longest_repeats);

} // namespace kcpp
