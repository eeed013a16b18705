#include "adapter/media/position_map.h"

#include <algorithm>

namespace kcpp {

int PositionMap::position_of(int index) const {
    int position = index;
    for (const Fold& fold : folds_) {
        position -= index != to_the_end && fold.index + fold.cells <= index ? fold.cells - fold.positions : 0;
    }
    return position;
}

int PositionMap::index_of(int position) const {
    int index = position;
    for (const Fold& fold : folds_) {
        if (index > fold.index) {
            index = std::max(index + fold.cells - fold.positions, fold.index + fold.cells);
        }
    }
    return index;
}

std::array<int, 4> PositionMap::add(const BatchEntry& entry) {
    const Segment* segment = entry.segment;
    if (segment == nullptr || !segment->place) {
        const int position = position_of(entry.position);
        return {position, position, position, position};
    }
    if (entry.row == 0 && segment->positions != segment->cells) {
        folds_.push_back({entry.position, segment->cells, segment->positions});
    }
    return segment->place(position_of(entry.position - entry.row), entry.row);
}

void PositionMap::keep_first(int length) {
    while (!folds_.empty() && folds_.back().index >= length) {
        folds_.pop_back();
    }
}

void PositionMap::append_to(State& state) const {
    const auto* first = reinterpret_cast<const uint8_t*>(folds_.data());
    state.insert(state.end(), first, first + bytes());
}

PositionMap PositionMap::read(const State& state, size_t offset) {
    PositionMap map;
    map.folds_.resize((state.size() - offset) / sizeof(Fold));
    std::copy_n(state.data() + offset, map.bytes(), reinterpret_cast<uint8_t*>(map.folds_.data()));
    return map;
}

} // namespace kcpp
