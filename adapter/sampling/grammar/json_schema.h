#pragma once

#include <string>

namespace kcpp::grammars {

// GBNF, with the rule "root", for JSON that satisfies the schema. It may leave out some valid ways to write a value.
// What it cannot enforce is an InvalidArgument for "json_schema" that gives the path.
std::string schema_to_gbnf(const std::string& schema);

} // namespace kcpp::grammars
