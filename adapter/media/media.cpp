#include "adapter/media/media.h"

#include "adapter/cache/hashing.h"

namespace kcpp {

void Media::add_text(const Tokens& tokens) {
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

Segment& Media::add_segment(int cells) {
    Segment& segment = segments_.emplace_back();
    segment.media = this;
    segment.index = count(segments_) - 1;
    segment.first = count(tokens_);
    segment.cells = segment.positions = cells;
    for (int row = 0; row < cells; ++row) {
        tokens_.push_back(media_cell(hash_of(name_, tokens_.size()), /*ends_segment=*/row == cells - 1));
    }
    return segment;
}

} // namespace kcpp
