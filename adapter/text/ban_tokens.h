#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/text/ban.h"

namespace kcpp {

// The tokens that contain, in any case, a hard and plain entry that spells one token of under 12 bytes. In order.
// A control token counts only if an entry spells all of it: a ban of "s" must leave "</s>" alone.
Tokens find_banned_tokens(const std::vector<Ban>& bans, const Vocabulary& vocabulary);

} // namespace kcpp
