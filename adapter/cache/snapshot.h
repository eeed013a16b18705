// A conversation outside the pool: its books, and a list of the pieces that its state comes in.
#pragma once

#include "adapter/cache/checkpoints.h"
#include "adapter/cache/transcript.h"

#include <numeric>

namespace kcpp {

struct StatePiece {
    int end = 0; // of its tokens; they begin where the piece before ended, or for a checkpoint at 0
    bool is_checkpoint = false;
    Landmark landmark = Landmark::none;
    uint64_t bytes = 0;
};

struct Snapshot {
    Transcript transcript;
    std::vector<StatePiece> pieces; // the cells in order, then any checkpoints

    uint64_t bytes() const {
        return std::accumulate(pieces.begin(), pieces.end(), uint64_t{0},
                               [](uint64_t sum, const StatePiece& piece) { return sum + piece.bytes; });
    }
};

using SharedState = std::shared_ptr<const State>;

} // namespace kcpp
