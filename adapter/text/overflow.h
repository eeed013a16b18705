// How much of a prompt goes when it is too long.
#pragma once

#include "adapter/basics.h"

#include <algorithm>
#include <deque>
#include <mutex>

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

// The more a new cut costs, the longer it must last.
enum class CutStyle : uint8_t {
    fine,    // the rest of the text can be moved
    coarse,  // it must be read again
    halving, // the same, and a prompt that its client keeps nearly full is cut too
};

// Keeps the cut in one place while the end of a prompt grows and is edited. Safe to use from many threads at once.
class CutChooser {
  public:
    explicit CutChooser(CutStyle style) : style_(style) {}

    // The length above which a prompt is cut. At most `room`.
    int threshold(int room, int pinned, int context_size, int max_length) const;
    // One of the cuts that leave the prompt within its room, or else the last.
    int choose(const Overflow& overflow);

  private:
    CutStyle style_;
    std::mutex mutex_;
    std::deque<uint64_t> recent_; // a hash of the text after each cut, the last used last
};

// The first cut that leaves the prompt within its room, or else the last.
int tightest_cut(const Overflow& overflow);

} // namespace kcpp
