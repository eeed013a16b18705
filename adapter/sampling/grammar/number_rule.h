#pragma once

#include "adapter/sampling/grammar/rule_writer.h"

#include <optional>

namespace kcpp::grammars {

struct Bound {
    std::string number; // as JSON writes it
    bool is_exclusive;
};

// A rule for the numbers between the bounds, written without an exponent; empty if there is none. Throws Unsupported.
std::optional<std::string> number_rule(const std::optional<Bound>& lowest, const std::optional<Bound>& highest,
                                       bool is_integer, RuleWriter& writer);

} // namespace kcpp::grammars
