// Joins and adjusts GBNF that programs wrote. Each part starts from its rule "root".
#pragma once

#include <string>

namespace kcpp::grammars {

std::string with_rule_prefix(std::string_view gbnf, const std::string& prefix);
std::string either_of(std::string_view first, std::string_view second);
// A repetition's upper bound is dropped if it is more than a grammar may have.
std::string without_large_bounds(std::string_view gbnf);

} // namespace kcpp::grammars
