// How much of a prompt goes when it is too long.
#pragma once

#include "adapter/basics.h"

#include <algorithm>

namespace kcpp {

// The most tokens that a prompt may have. However large max_length is, the prompt keeps 15/16 of the context.
inline int prompt_room(int context_size, int max_length) {
    return context_size - std::min(max_length, context_size / 16);
}

// The tokens from `pinned` up to some cut must go.
struct Overflow {
    const Tokens& tokens; // the whole prompt
    int pinned;
    int room;
    std::vector<int> cuts; // ascending and never empty: each token of a raw prompt, or where a chat's turns begin
};

// One of the cuts: the first that leaves the prompt within its room, or else the last.
inline int choose_cut(const Overflow& overflow) {
    const int least = overflow.pinned + count(overflow.tokens) - overflow.room;
    return *std::lower_bound(overflow.cuts.begin(), overflow.cuts.end() - 1, least);
}

} // namespace kcpp
