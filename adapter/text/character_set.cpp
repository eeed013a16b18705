#include "adapter/text/character_set.h"

#include <algorithm>

namespace kcpp {
namespace {

using Range = CharacterSet::Range;

std::vector<Range> merged(std::vector<Range> ranges) {
    std::sort(ranges.begin(), ranges.end(), [](Range left, Range right) { return left.first < right.first; });
    std::vector<Range> apart;
    for (const Range range : ranges) {
        if (!apart.empty() && range.first <= apart.back().last + 1) {
            apart.back().last = std::max(apart.back().last, range.last);
        } else {
            apart.push_back(range);
        }
    }
    return apart;
}

// What folds from beyond ASCII into it is left out, or else [À-ſ] would match every "s".
std::vector<Range> with_foldings(const std::vector<Range>& ranges) {
    std::vector<Range> all = ranges;
    for (const Range range : ranges) {
        for (const char32_t character : foldable_between(range.first, range.last)) {
            const Folded folded = fold(character);
            const char32_t lower = folded.characters[0];
            const bool is_new = lower < range.first || lower > range.last;
            if (is_new && folded.length == 1 && (character < ascii_end || lower >= ascii_end)) {
                all.push_back({lower, lower});
            }
        }
    }
    return all;
}

} // namespace

CharacterSet::CharacterSet(std::vector<Range> ranges, Traits having, Traits lacking, bool is_negated)
    : ranges_(merged(with_foldings(merged(std::move(ranges))))), having_(having), lacking_(lacking),
      is_negated_(is_negated) {}

bool CharacterSet::contains(char32_t character, Traits traits) const {
    if ((traits & having_) != 0 || (~traits & lacking_) != 0) {
        return !is_negated_;
    }
    const auto found =
        std::partition_point(ranges_.begin(), ranges_.end(), [&](Range range) { return range.last < character; });
    return (found != ranges_.end() && found->first <= character) != is_negated_;
}

bool CharacterSet::may_reach_beyond_ascii() const {
    return is_negated_ || having_ != 0 || lacking_ != 0 || (!ranges_.empty() && ranges_.back().last >= ascii_end);
}

} // namespace kcpp
