// Rules for the values that hold no others. These throw InvalidArgument or Unsatisfiable.
#pragma once

#include "adapter/sampling/grammar/llama_json_rules.h"
#include "adapter/sampling/grammar/schema_parts.h"

namespace kcpp::grammars {

// Empty unless there is an enum or a const.
std::optional<std::string> rule_for_listed_values(const Parts& parts, RuleWriter& writer);
std::string rule_for_string(const Parts& parts, LlamaJsonRules& llama, RuleWriter& writer);
std::string rule_for_number(const Parts& parts, bool is_integer, LlamaJsonRules& llama, RuleWriter& writer);

} // namespace kcpp::grammars
