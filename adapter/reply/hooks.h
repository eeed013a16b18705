// The caller's own code in the writing of a reply, as kcpp_hooks in expose.h. Any may be empty, and any may throw.
#pragma once

#include "adapter/basics.h"

#include <functional>

namespace kcpp {

struct Hooks {
    std::function<void(const Tokens& tokens, float* logits)> process;
    std::function<bool(const Tokens& tokens, const float* logits)> is_done;
    std::function<Tokens(const Tokens& tokens, int longest)> draft;
    std::function<void(int position, const float* logits)> read_logits;
    int logits_from = 0;
};

} // namespace kcpp
