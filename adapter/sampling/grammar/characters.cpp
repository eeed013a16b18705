#include "adapter/sampling/grammar/characters.h"

#include <algorithm>

namespace kcpp::grammars {
namespace {

constexpr Range surrogates{0xD800, 0xDFFF};

Ranges::const_iterator first_reaching(const Ranges& ranges, uint32_t value) {
    return std::partition_point(ranges.begin(), ranges.end(), [&](const Range& range) { return range.last < value; });
}

} // namespace

Ranges merged(Ranges ranges) {
    std::sort(ranges.begin(), ranges.end());
    Ranges result;
    for (const Range& range : ranges) {
        if (!result.empty() && range.first <= uint64_t{result.back().last} + 1) {
            result.back().last = std::max(result.back().last, range.last);
        } else {
            result.push_back(range);
        }
    }
    return result;
}

Ranges without(const Ranges& ranges, const Ranges& removed) {
    Ranges result;
    for (const Range& range : ranges) {
        uint64_t next = range.first;
        for (auto gap = first_reaching(removed, range.first); gap != removed.end() && gap->first <= range.last; ++gap) {
            if (next < gap->first) {
                result.push_back({static_cast<uint32_t>(next), gap->first - 1});
            }
            next = uint64_t{gap->last} + 1;
        }
        if (next <= range.last) {
            result.push_back({static_cast<uint32_t>(next), range.last});
        }
    }
    return result;
}

bool contains(const Ranges& ranges, uint32_t value) {
    const auto range = first_reaching(ranges, value);
    return range != ranges.end() && range->first <= value;
}

const Ranges& all_characters() {
    static const Ranges characters = without({{0, last_character}}, {surrogates});
    return characters;
}

const Ranges& plain_characters() {
    static const Ranges characters = without(all_characters(), {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}, {0x7F, 0x7F}});
    return characters;
}

bool Utf8Reader::read(char byte) {
    const uint32_t value = static_cast<unsigned char>(byte);
    const bool is_continuation = (value & 0xC0U) == 0x80;
    if (is_continuation != is_inside_character() || value > 0xF4) {
        return false;
    }
    if (is_continuation) {
        bits_ = (bits_ << 6U) | (value & 0x3FU);
        --missing_;
    } else if (value < 0x80) {
        bits_ = value;
        length_ = 1;
        return true;
    } else {
        length_ = value < 0xE0 ? 2 : (value < 0xF0 ? 3 : 4);
        missing_ = length_ - 1;
        bits_ = value & (0x7FU >> length_);
    }
    const Range range = candidates();
    return range.first <= range.last && (range.first < surrogates.first || range.last > surrogates.last);
}

Range Utf8Reader::candidates() const {
    static constexpr uint32_t first_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint32_t open_bits = 6U * missing_;
    return {std::max(bits_ << open_bits, first_of_length[length_]),
            std::min(((bits_ + 1) << open_bits) - 1, last_character)};
}

size_t well_formed_length(std::string_view text) {
    Utf8Reader reader;
    size_t length = 0;
    for (size_t offset = 0; offset < text.size() && reader.read(text[offset]); ++offset) {
        length = reader.is_inside_character() ? length : offset + 1;
    }
    return length;
}

} // namespace kcpp::grammars
