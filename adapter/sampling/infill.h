// The sampler for filling in the middle, which would rather stop than guess.
#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/sampling/candidates.h"

namespace kcpp {

// The likeliest candidate that ends a reply, or no_token.
Token likeliest_end(const Candidates& candidates, const Vocabulary& vocabulary);

// Leaves only the end tokens, if they outweigh the text when multiplied by the number of candidates. Otherwise pools
// tokens of which one begins another, and drops unlikely text. If that is all the text, the reply ends with `end`,
// which earlier stages may have cut; where bans left no such token, the likeliest text stays.
void apply_infill(Candidates& candidates, const Vocabulary& vocabulary, Token end);

} // namespace kcpp
