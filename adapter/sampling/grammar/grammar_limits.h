// Every limit on a grammar. They lie well above real use, and keep one request from stalling the others.
#pragma once

#include "adapter/text/json_size.h"

#include <cstddef>
#include <cstdint>

namespace kcpp::grammars {

constexpr size_t mebibyte = size_t{1} << 20;

// Checked when a grammar is compiled.
constexpr size_t max_source_bytes = mebibyte;
constexpr int max_group_depth = 128;             // of parentheses, in GBNF and in a pattern
constexpr int max_repetitions = 2000;            // in GBNF; llama.cpp's parser reads a larger bound as none
constexpr int64_t max_expanded_size = 4'000'000; // about one for each character, with repetitions written out
constexpr int max_triggers = 64;
constexpr size_t max_trigger_bytes = 4096; // all together

constexpr JsonLimits schema_limits{128, 2000, 2'000'000, 200'000'000};
constexpr int max_schema_depth = 200;        // following references
constexpr int max_optional_properties = 256; // of one object
constexpr size_t max_property_name_bytes = 200;
constexpr int max_enum_values = 10'000;
constexpr size_t max_pattern_bytes = 16'384;
constexpr int max_bound_digits = 60;
constexpr int64_t max_schema_work = 8'000'000; // about one for each byte of GBNF written

// Checked while a reply is written, or kept to by forgetting.
struct Budgets {
    int stacks = 16'384;                // ways to read the text so far
    int64_t work = 12'000'000;          // in one call; a unit is 10 ns or less
    size_t held_bytes = 128 * mebibyte; // of one grammar's states that replies still hold
    size_t automaton_bytes = 16 * mebibyte;
    size_t mask_bytes = 16 * mebibyte;
    int cached_grammars = 8;
    size_t cached_bytes = 64 * mebibyte;
};

} // namespace kcpp::grammars
