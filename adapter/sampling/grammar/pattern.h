#pragma once

#include "adapter/sampling/grammar/characters.h"
#include "adapter/sampling/grammar/rule_writer.h"

namespace kcpp::grammars {

// A regular expression as a tree.
struct Pattern {
    enum class Kind : uint8_t { character, sequence, choice, repetition };
    Kind kind;
    Ranges characters;
    std::vector<Pattern> parts;
    Counts times;
};

// Reads ECMAScript's syntax. The result is a choice of sequences that match whole strings: where an anchor is missing,
// any text may come. Throws Unsupported, with the place.
Pattern parse_pattern(std::string_view pattern);

} // namespace kcpp::grammars
