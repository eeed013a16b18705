// Mirostat 1 and 2 (Basu et al., 2021): cut the tail so that the drawn tokens' surprise, in bits, averages tau.
#pragma once

#include "adapter/sampling/candidates.h"
#include "adapter/sampling/settings.h"

namespace kcpp {

inline bool uses_mirostat(const SamplingSettings& settings) {
    return settings.mirostat == 1 || settings.mirostat == 2;
}

void keep_mirostat_1(Candidates& candidates, double mu, int vocabulary_size, int min_keep);
void keep_mirostat_2(Candidates& candidates, double mu, int min_keep);

// `logprob` is the drawn token's after the cut.
double next_mirostat_mu(double mu, double logprob, const SamplingSettings& settings);

} // namespace kcpp
