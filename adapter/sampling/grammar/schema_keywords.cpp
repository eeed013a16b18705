#include "adapter/sampling/grammar/schema_keywords.h"

#include "adapter/basics.h"
#include "adapter/sampling/grammar/grammar_limits.h"

#include <cmath>

namespace kcpp::grammars {
namespace {

template <typename Test> bool is_list_of(const Json& value, Test test) {
    return value.is_array() && std::all_of(value.begin(), value.end(), test);
}

bool is_schema(const Json& value) {
    return value.is_object() || value.is_boolean();
}

bool is_type(const Json& value) {
    return value.is_string() && all_types().count(value.get<std::string>()) != 0;
}

struct Form {
    bool (*fits)(const Json&);
    std::string complaint;
};

struct Keyword {
    const char* type; // of the values that it constrains; null for all
    Form form;
};

const std::map<std::string, Keyword>& keywords() {
    static const std::map<std::string, Keyword> table = [] {
        const Form text{[](const Json& value) { return value.is_string(); }, "must be a string"};
        const Form number{[](const Json& value) { return value.is_number(); }, "must be a number"};
        // A boolean is how the fourth draft and OpenAPI 3.0 mark the other bound as exclusive.
        const Form exclusive{[](const Json& value) { return value.is_number() || value.is_boolean(); },
                             "must be a number"};
        const Form whole{[](const Json& value) {
                             return value.is_number() && value.get<double>() >= 0 &&
                                    std::floor(value.get<double>()) == value.get<double>();
                         },
                         "must be a whole number, 0 or more"};
        const Form schema{is_schema, "must be a schema"};
        const Form schemas{[](const Json& value) { return is_list_of(value, is_schema) && !value.empty(); },
                           "must be a list of one or more schemas"};
        const Form tuple{[](const Json& value) { return is_list_of(value, is_schema); }, "must be a list of schemas"};
        const Form items{[](const Json& value) { return is_schema(value) || is_list_of(value, is_schema); },
                         "must be a schema"};
        const Form type{[](const Json& value) { return is_type(value) || is_list_of(value, is_type); },
                        "must be string, number, integer, boolean, null, array or object, or a list of these"};
        const Form values{[](const Json& value) { return value.is_array() && count(value) <= max_enum_values; },
                          "must be a list of at most " + std::to_string(max_enum_values) + " values"};
        const Form names{
            [](const Json& value) { return is_list_of(value, [](const Json& name) { return name.is_string(); }); },
            "must be a list of strings"};
        const Form object{[](const Json& value) { return value.is_object(); }, "must be an object"};
        const Form anything{[](const Json&) { return true; }, ""};

        const std::string cannot = "this keyword cannot be enforced";
        const Form refused{[](const Json&) { return false; }, cannot};
        const Form only_false{[](const Json& value) { return value == false; }, cannot};
        const Form only_one{[](const Json& value) { return value == 1; }, cannot + ", except as 1"};
        const Form any_string{[](const Json& value) {
                                  return value == true || value == Json::object() || value == Json{{"type", "string"}};
                              },
                              cannot};
        return std::map<std::string, Keyword>{
            {"$ref", {nullptr, text}},
            {"allOf", {nullptr, schemas}},
            {"anyOf", {nullptr, schemas}},
            {"oneOf", {nullptr, schemas}},
            {"type", {nullptr, type}},
            {"enum", {nullptr, values}},
            {"const", {nullptr, anything}},
            {"minLength", {"string", whole}},
            {"maxLength", {"string", whole}},
            {"pattern", {"string", text}},
            {"format", {"string", text}},
            {"minimum", {"number", number}},
            {"maximum", {"number", number}},
            {"exclusiveMinimum", {"number", exclusive}},
            {"exclusiveMaximum", {"number", exclusive}},
            {"multipleOf", {"number", only_one}},
            {"items", {"array", items}},
            {"prefixItems", {"array", tuple}},
            {"additionalItems", {"array", schema}},
            {"minItems", {"array", whole}},
            {"maxItems", {"array", whole}},
            {"uniqueItems", {"array", only_false}},
            {"properties", {"object", object}},
            {"required", {"object", names}},
            {"additionalProperties", {"object", schema}},
            {"minProperties", {"object", whole}},
            {"maxProperties", {"object", whole}},
            {"propertyNames", {"object", any_string}},
            {"not", {nullptr, refused}},
            {"if", {nullptr, refused}},
            {"contains", {nullptr, refused}},
            {"patternProperties", {nullptr, refused}},
            {"dependencies", {nullptr, refused}},
            {"dependentRequired", {nullptr, refused}},
            {"dependentSchemas", {nullptr, refused}},
            {"unevaluatedItems", {nullptr, refused}},
            {"unevaluatedProperties", {nullptr, refused}},
            {"$dynamicRef", {nullptr, refused}},
            {"$recursiveRef", {nullptr, refused}},
        };
    }();
    return table;
}

} // namespace

const Types& all_types() {
    static const Types types{"array", "boolean", "integer", "null", "number", "object", "string"};
    return types;
}

void check_keywords(const Part& part) {
    if (!is_schema(*part.schema)) {
        refuse(part.path, "a schema must be an object or a boolean");
    }
    for (const auto& member : part.schema->items()) {
        const auto keyword = keywords().find(member.key());
        if (keyword != keywords().end() && !keyword->second.form.fits(member.value())) {
            refuse(part.child(member.key()).path, keyword->second.form.complaint);
        }
    }
}

bool constrains_by_itself(const Json& schema) {
    for (const auto& member : schema.items()) {
        if (keywords().count(member.key()) != 0 && member.key() != "$ref" && member.key() != "allOf") {
            return true;
        }
    }
    return false;
}

Types types_constrained_by(const Json& schema) {
    Types types;
    for (const auto& member : schema.items()) {
        const auto keyword = keywords().find(member.key());
        if (keyword != keywords().end() && keyword->second.type != nullptr) {
            types.insert(keyword->second.type);
        }
    }
    return types;
}

} // namespace kcpp::grammars
