#pragma once

#include "adapter/text/unicode.h"

namespace kcpp {

// A pattern's class, such as [^a-z\d]. It is asked about folded characters only.
class CharacterSet {
  public:
    struct Range {
        char32_t first;
        char32_t last;
    };

    // Holds the characters in `ranges`, those with one of the traits `having`, and those without one of `lacking`.
    CharacterSet(std::vector<Range> ranges, Traits having, Traits lacking, bool is_negated);

    bool contains(char32_t character, Traits traits) const;
    // May say yes in error.
    bool may_reach_beyond_ascii() const;

    size_t memory_size() const { return sizeof(*this) + ranges_.capacity() * sizeof(Range); }

  private:
    std::vector<Range> ranges_; // in order, and apart
    Traits having_;
    Traits lacking_;
    bool is_negated_;
};

} // namespace kcpp
