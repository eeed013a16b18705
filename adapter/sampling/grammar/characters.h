// Sets of code points or token ids, and reading UTF-8 a byte at a time.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>
#include <vector>

namespace kcpp::grammars {

constexpr uint32_t last_character = 0x10FFFF;

struct Range {
    uint32_t first;
    uint32_t last;
    bool operator<(const Range& other) const { return std::tie(first, last) < std::tie(other.first, other.last); }
};

// Sorted and disjoint, except as the argument of merged().
using Ranges = std::vector<Range>;

Ranges merged(Ranges ranges);
Ranges without(const Ranges& ranges, const Ranges& removed);
bool contains(const Ranges& ranges, uint32_t value);

// Those that UTF-8 can encode.
const Ranges& all_characters();
// Those that stand for themselves in a JSON string.
const Ranges& plain_characters();

class Utf8Reader {
  public:
    // False if no well-formed text goes on with this byte; the reader is then of no further use.
    bool read(char byte);
    bool is_inside_character() const { return missing_ != 0; }
    // The last character that was finished, until the next read().
    uint32_t character() const { return bits_; }
    // What the current character can still become.
    Range candidates() const;
    // Equal for readers that will treat all further bytes alike.
    uint32_t key() const { return is_inside_character() ? (bits_ << 8U) | (length_ << 4U) | missing_ : 0; }

  private:
    uint32_t bits_ = 0;
    uint8_t length_ = 0;
    uint8_t missing_ = 0;
};

// The length of the longest start of `text` that is whole, well-formed characters.
size_t well_formed_length(std::string_view text);

} // namespace kcpp::grammars
