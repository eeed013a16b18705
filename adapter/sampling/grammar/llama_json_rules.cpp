#include "adapter/sampling/grammar/llama_json_rules.h"

#include <json-schema-to-grammar.h>

#include <algorithm>
#include <sstream>

namespace kcpp::grammars {
namespace {

// Stricter than the converter's, which allow half a surrogate pair, 1e999 and the 31st of February.
const std::map<std::string, std::string>& replaced_rules() {
    static const std::map<std::string, std::string> rules{
        {"char", R"([ -!#-\[\]-~\x80-\U0010FFFF] | "\\" (["\\/bfnrt] | "u" utf16))"},
        {"utf16", R"([0-9a-cA-CefEF] hex{3} | [dD] ([0-7] hex{2} | [89abAB] hex{2} "\\u" [dD] [c-fC-F] hex{2}))"},
        {"hex", "[0-9a-fA-F]"},
        {"number", R"("-"? ("0" | [1-9] [0-9]{0,15}) ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?)"},
        {"date", R"([1-9] [0-9]{3} "-" month-and-day | [1-9] [0-9] leap-year "-02-29" | [2468] "000-02-29")"},
        {"leap-year", R"("0" [48] | [2468] [048] | [13579] [26])"},
        {"month-and-day", R"(("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | "1" [0-9] | "2" [0-8]) | )"
                          R"(("0" [13-9] | "1" [0-2]) "-" ("29" | "30") | ("0" [13578] | "1" [02]) "-31")"},
    };
    return rules;
}

// The converter's rule for a name that is none of the declared ones would allow a raw line break or a lone backslash.
void mend_other_names(std::string& rule) {
    if (rule.find(R"( ::= ["] ( )") != rule.find(' ')) {
        return;
    }
    const std::string inverted_class = "| [^";
    for (size_t at = rule.find(inverted_class); at != std::string::npos; at = rule.find(inverted_class, at + 1)) {
        rule.insert(at + inverted_class.size(), R"(\\\x00-\x1F)");
    }
    // The parser refuses a ? after a group as large as this one can be, but takes an empty alternative.
    if (const size_t at = rule.rfind(R"( )? ["])"); at != std::string::npos) {
        rule.replace(at, 3, " | )");
    }
}

void check_name(const Property& property, bool has_others) {
    const auto breaks_a_class = [](char byte) {
        return static_cast<unsigned char>(byte) < ' ' || byte == '"' || byte == '\\' || byte == ']' || byte == '^';
    };
    const std::string& name = property.name;
    // To the converter, * stands for all other properties.
    if (name == "*" && (has_others || !property.is_required)) {
        throw Unsupported("a property named * must be required, and without additionalProperties");
    }
    if (has_others && (name.empty() || std::any_of(name.begin(), name.end(), breaks_a_class))) {
        throw Unsupported("additionalProperties cannot be enforced beside a property named \"" + name + "\"");
    }
}

} // namespace

std::string LlamaJsonRules::collect(const std::function<void(LlamaJsonRules&)>& write) {
    std::istringstream converted(build_grammar([&](const common_grammar_builder& builder) {
        LlamaJsonRules rules(builder);
        write(rules);
    }));
    std::string gbnf;
    for (std::string rule; std::getline(converted, rule);) {
        if (replaced_rules().count(rule.substr(0, rule.find(' '))) == 0) {
            mend_other_names(rule);
            gbnf.append(rule).append("\n");
        }
    }
    for (const auto& [name, body] : replaced_rules()) {
        gbnf.append(name).append(" ::= ").append(body).append("\n");
    }
    return gbnf;
}

std::string LlamaJsonRules::any_value() {
    return builder_.add_schema("any", common_chat_schema_any());
}

std::string LlamaJsonRules::scalar(const std::string& type) {
    common_json schema = common_json::object();
    schema["type"] = type;
    return builder_.add_schema("any-" + type, *common_chat_schema_from_json(schema).root);
}

std::optional<std::string> LlamaJsonRules::formatted_string(const std::string& format, Counts lengths) {
    static const std::map<std::string, std::pair<common_chat_schema::string_format, Counts>> formats{
        {"date", {common_chat_schema::FORMAT_DATE, {10, 10}}},
        {"time", {common_chat_schema::FORMAT_TIME, {9, 18}}},
        {"date-time", {common_chat_schema::FORMAT_DATE_TIME, {20, 29}}},
        {"uuid", {common_chat_schema::FORMAT_UUID, {36, 36}}},
    };
    const auto known = formats.find(format.size() == 5 && format.rfind("uuid", 0) == 0 ? "uuid" : format);
    if (known == formats.end()) {
        return std::nullopt;
    }
    if (!lengths.covers(known->second.second)) {
        throw Unsupported("this format cannot be combined with such a minLength or maxLength");
    }
    common_chat_schema_string schema;
    schema.format = known->second.first;
    return builder_.add_schema("any-" + known->first, schema);
}

std::string LlamaJsonRules::object(const std::vector<Property>& properties,
                                   const std::optional<std::string>& rule_of_others) {
    // The converter takes a reference to #/NAME as done when it has a rule ref-NAME.
    const auto reference_to = [&](const std::string& rule) {
        builder_.add_rule("ref-" + rule, rule);
        return std::make_unique<common_chat_schema_ref>("#/" + rule);
    };
    common_chat_schema_object schema;
    for (const Property& property : properties) {
        check_name(property, rule_of_others.has_value());
        schema.properties.push_back({property.name, reference_to(property.rule), property.is_required});
    }
    if (rule_of_others) {
        schema.additional_properties = reference_to(*rule_of_others);
    }
    try {
        return builder_.add_schema("object-" + std::to_string(objects_++), schema);
    } catch (const std::invalid_argument& error) {
        throw Unsupported(error.what());
    }
}

std::string literal(const std::string& text) {
    return gbnf_format_literal(text);
}

} // namespace kcpp::grammars
