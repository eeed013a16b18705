// The small parts of a pattern's syntax: escapes, classes and counts.
#pragma once

#include "adapter/text/character_set.h"

#include <optional>
#include <stdexcept>

namespace kcpp {

constexpr int max_pattern_repetition = 1000;

struct PatternError : std::runtime_error {
    PatternError(const std::string& problem, size_t position)
        : std::runtime_error(problem + " at character " + std::to_string(position + 1)) {}
};

// What stands for one character of the text.
struct CharacterChoice {
    std::optional<CharacterSet> set;
    std::vector<Folded> spellings; // a literal, or the members of a class that fold to several characters
};

struct Repetition {
    int least;
    std::optional<int> most;
};

// Throws PatternError.
class PatternReader {
  public:
    explicit PatternReader(std::u32string_view pattern) : pattern_(pattern) {}

    size_t position() const { return position_; }
    bool at_end() const { return position_ == pattern_.size(); }
    bool sees(std::u32string_view text) const { return pattern_.substr(position_, text.size()) == text; }
    // Steps over `text` if it comes next.
    bool accept(std::u32string_view text);

    // Steps over flags that are always on, such as (?i).
    bool accept_flags();
    // Steps over "(" and what may follow it, such as "?:" or a name.
    bool accept_group_opening();
    std::optional<Repetition> accept_repetition();
    // A literal, an escape, a dot or a class.
    CharacterChoice read_character();

  private:
    struct Member;

    bool accept_flags_until(std::u32string_view end);
    std::optional<Repetition> accept_counts();
    std::optional<int> accept_number();
    CharacterChoice read_class();
    Member read_member();
    Member read_escape();
    char32_t read_hexadecimal(size_t digits, size_t escape_position);
    char32_t peek() const { return at_end() ? no_character : pattern_[position_]; }

    std::u32string_view pattern_;
    size_t position_ = 0;
};

} // namespace kcpp
