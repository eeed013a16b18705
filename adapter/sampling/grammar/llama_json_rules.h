#pragma once

#include "adapter/sampling/grammar/rule_writer.h"

#include <functional>
#include <optional>

struct common_grammar_builder;

namespace kcpp::grammars {

struct Property {
    std::string name;
    std::string rule;
    bool is_required;
};

// The rules that llama.cpp's converter writes for us. It is given one value at a time, with the rules of the values
// inside already made, so it never meets a keyword that it would drop. Each call returns the name of a rule.
class LlamaJsonRules {
  public:
    // Returns the GBNF for all that `write` asked for. It always has the rules "space" and "char", for one character of
    // a string.
    static std::string collect(const std::function<void(LlamaJsonRules&)>& write);

    std::string any_value();
    // For "null", "boolean", "integer" and "number".
    std::string scalar(const std::string& type);
    // Empty for a format that is only an annotation. Throws Unsupported if the lengths would cut into it.
    std::optional<std::string> formatted_string(const std::string& format, Counts lengths);
    // Required properties come first, then optional ones, then any others. Throws Unsupported.
    std::string object(const std::vector<Property>& properties, const std::optional<std::string>& rule_of_others);

  private:
    explicit LlamaJsonRules(const common_grammar_builder& builder) : builder_(builder) {}

    const common_grammar_builder& builder_;
    int objects_ = 0;
};

std::string literal(const std::string& text);

} // namespace kcpp::grammars
