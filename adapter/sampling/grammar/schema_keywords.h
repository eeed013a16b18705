// Which keywords of JSON Schema are enforced and which are refused. Any other is an annotation.
#pragma once

#include "adapter/sampling/grammar/schema_parts.h"

namespace kcpp::grammars {

const Types& all_types();

// Refuses a part that is no schema, or has a keyword that is malformed or cannot be enforced.
void check_keywords(const Part& part);
// Leaving aside the schemas that it refers to or lists under allOf.
bool constrains_by_itself(const Json& schema);
Types types_constrained_by(const Json& schema);

} // namespace kcpp::grammars
