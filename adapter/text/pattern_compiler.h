// Turns a regular expression into the steps of a Thompson automaton over folded characters.
#pragma once

#include "adapter/text/character_set.h"

namespace kcpp {

constexpr int max_pattern_nesting = 100;
constexpr int max_pattern_steps = 10'000;

// Each step leads to the one after it, but for `jump` and `match`.
struct PatternStep {
    enum class Kind : uint8_t {
        character, // reads the character `operand`
        set,       // reads a character of the set with the index `operand`
        fork,      // leads also to the step at the distance `operand`
        jump,      // leads only there
        line_start,
        line_end,
        word_boundary,
        no_word_boundary,
        word_start,
        word_end,
        match,
    };

    Kind kind;
    int operand = 0;
};

using PatternSteps = std::vector<PatternStep>;

// The steps end with the only `match`, and refer to sets that are added to `sets`. Throws PatternError.
PatternSteps compile_pattern(std::u32string_view pattern, bool whole_word, std::vector<CharacterSet>& sets);

} // namespace kcpp
