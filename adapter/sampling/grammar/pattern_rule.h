#pragma once

#include "adapter/sampling/grammar/pattern.h"

namespace kcpp::grammars {

// A rule for the inside of a JSON string that matches the pattern and has one of the lengths. Throws Unsupported.
// llama.cpp's own would write a quote, backslash or line break that the pattern matches without escaping it.
std::string pattern_rule(Pattern pattern, Counts lengths, RuleWriter& writer);

} // namespace kcpp::grammars
