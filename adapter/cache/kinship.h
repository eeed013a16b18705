// Decides whether a prompt belongs to a cached conversation. Much text in common does not show that, since two
// conversations can quote one document. It takes text that only that conversation has: how its latest prompt ended,
// or most of what was said in it.
#pragma once

#include "adapter/cache/alignment.h"
#include "adapter/cache/transcript.h"

namespace kcpp {

// What a prompt has in common with a conversation.
struct Overlap {
    Point prefix;
    std::vector<Run> found;   // after the prefix, in any order in the prompt
    std::vector<Run> ordered; // the prefix, then as many of those as keep their order

    int tokens() const;
    int reach() const { return ordered.back().end.cached; }
    // Where the cached position lies in the prompt, or else the next that the prompt still has.
    int place_in_prompt(int cached) const;
};

bool is_same_conversation(const Transcript& transcript, const Overlap& overlap, uint64_t owner);
// For the same conversation: whether the prompt is its next version, and leaves out nothing that would be missed.
bool is_next_version(const Transcript& transcript, const Overlap& overlap);

} // namespace kcpp
