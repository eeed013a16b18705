#pragma once

#include "adapter/drafting/guess.h"
#include "adapter/runner/vocabulary.h"
#include "adapter/sampling/token_mask.h"

namespace kcpp {

// Where all the tokens that a grammar allows spell the same text, the longest of them. Else it has no token.
Guess guess_forced_text(const TokenMask& allowed, const Vocabulary& vocabulary);

} // namespace kcpp
