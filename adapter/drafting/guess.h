#pragma once

#include "adapter/basics.h"

namespace kcpp {

enum class Source : uint8_t {
    own_text,   // the prompt and the reply
    prediction, // the caller's, or the reply that a retry replaces
    grammar,
    drafter,
    caller,
    drafter_unseen, // no guess, but the drafter's record as a whole: what to expect before asking it
};
constexpr int source_count = 6;

// A token that may come next.
struct Guess {
    Token token = no_token;
    Source source = Source::own_text;
    int grade = 0;           // below grade_count; a source's guesses of one grade are about equally good
    double first_chance = 0; // of that grade, before any have been checked

    static constexpr int grade_count = 24;
};

} // namespace kcpp
