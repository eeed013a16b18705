#include "adapter/text/overflow.h"

#include "adapter/cache/hashing.h"

namespace kcpp {
namespace {

constexpr int remembered_cuts = 64;
constexpr int tokens_that_name_a_cut = 32;
constexpr int fine_steps = 32;
constexpr int coarse_steps = 8;

int first_cut_from(const Overflow& overflow, int least) {
    return *std::lower_bound(overflow.cuts.begin(), overflow.cuts.end() - 1, least);
}

uint64_t name_of(const Tokens& tokens, int cut) {
    return hash_of(tokens.data() + cut, std::min(tokens_that_name_a_cut, count(tokens) - cut) * sizeof(Token));
}

} // namespace

int tightest_cut(const Overflow& overflow) {
    return first_cut_from(overflow, overflow.pinned + count(overflow.tokens) - overflow.room);
}

int CutChooser::threshold(int room, int pinned, int context_size, int max_length) const {
    const int nearly_full = context_size - (context_size / coarse_steps) - max_length;
    return style_ == CutStyle::halving ? std::min(room, std::max(nearly_full, (room + pinned) / 2)) : room;
}

int CutChooser::choose(const Overflow& overflow) {
    const int length = count(overflow.tokens);
    const int span = overflow.room - overflow.pinned;
    const int least = tightest_cut(overflow);
    const int most = length - (style_ == CutStyle::halving ? span / 4 : span - (span / 4));
    const auto first = std::lower_bound(overflow.cuts.begin(), overflow.cuts.end(), least);
    const auto last = std::upper_bound(first, overflow.cuts.end(), most);
    if (first == last) {
        return least;
    }
    const std::scoped_lock lock(mutex_);
    for (auto cut = first; cut != last; ++cut) {
        const auto known = std::find(recent_.begin(), recent_.end(), name_of(overflow.tokens, *cut));
        if (known != recent_.end()) {
            std::rotate(known, std::next(known), recent_.end());
            return *cut;
        }
    }
    // On a grid, so that a restart most likely finds the same cut again.
    const int step = std::max(1, span / (style_ == CutStyle::fine ? fine_steps : coarse_steps));
    const int excess = length - overflow.room + (step / 2);
    const int aim =
        style_ == CutStyle::halving ? length - (span / 2) : overflow.pinned + ((excess + step - 1) / step * step);
    const int cut = std::clamp(first_cut_from(overflow, aim), least, *std::prev(last));
    recent_.push_back(name_of(overflow.tokens, cut));
    if (count(recent_) > remembered_cuts) {
        recent_.pop_front();
    }
    return cut;
}

} // namespace kcpp
