// Under M-RoPE a picture takes fewer positions than cells. The engine counts cells throughout, and the runner turns
// those counts into llama.cpp's positions with one of these for each sequence.
#pragma once

#include "adapter/media/media.h"
#include "adapter/runner/runner.h"

namespace kcpp {

class PositionMap {
  public:
    // For an index that cuts no segment, or to_the_end.
    int position_of(int index) const;
    // The first index whose position is at least this, where that is in text.
    int index_of(int position) const;

    // Notes an entry that is about to be read, and gives its position on each axis.
    std::array<int, 4> add(const BatchEntry& entry);
    void keep_first(int length);

    // At the end of a saved state, where a map of only text takes no bytes.
    size_t bytes() const { return folds_.size() * sizeof(Fold); }
    void append_to(State& state) const;
    static PositionMap read(const State& state, size_t offset);

  private:
    struct Fold {
        int32_t index;
        int32_t cells;
        int32_t positions;
    };
    std::vector<Fold> folds_; // in order
};

} // namespace kcpp
