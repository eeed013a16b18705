#include "adapter/sampling/grammar/json_schema.h"

#include "adapter/basics.h"
#include "adapter/sampling/grammar/grammar_limits.h"
#include "adapter/sampling/grammar/scalar_schemas.h"

namespace kcpp::grammars {
namespace {

std::optional<Part> tuple_of(const Part& part) {
    for (const char* keyword : {"prefixItems", "items"}) {
        if (const Json* value = part.find(keyword); value != nullptr && value->is_array()) {
            return part.child(keyword);
        }
    }
    return std::nullopt;
}

std::vector<Part> schemas_of_item(const Parts& array, size_t index) {
    std::vector<Part> schemas;
    for (const Part& part : array.all()) {
        const std::optional<Part> tuple = tuple_of(part);
        const Json* items = part.find("items");
        const char* rest = items != nullptr && items->is_array() ? "additionalItems" : "items";
        if (tuple && index < tuple->schema->size()) {
            schemas.push_back(tuple->child(index));
        } else if (part.find(rest) != nullptr) {
            schemas.push_back(part.child(rest));
        }
    }
    return schemas;
}

std::vector<Part> schemas_of_property(const Parts& object, const std::string& name) {
    std::vector<Part> schemas;
    for (const Part& part : object.all()) {
        if (const Json* properties = part.find("properties"); properties != nullptr && properties->contains(name)) {
            schemas.push_back(part.child("properties").child(name));
        } else if (part.find("additionalProperties") != nullptr) {
            schemas.push_back(part.child("additionalProperties"));
        }
    }
    return schemas;
}

// In the schema's order, and as yet without rules.
std::vector<Property> named_properties(const Parts& object, RuleWriter& writer) {
    std::vector<Property> properties;
    std::map<std::string, size_t> indexes;
    const auto add = [&](const std::string& name, const Part& keyword) -> Property& {
        writer.spend(64 + 4 * name.size() + object.all().size());
        if (name.size() > max_property_name_bytes) {
            refuse(keyword.path, "a name is longer than " + std::to_string(max_property_name_bytes) + " bytes");
        }
        const auto [entry, is_new] = indexes.emplace(name, properties.size());
        return is_new ? properties.emplace_back(Property{name, "", false}) : properties[entry->second];
    };
    for (const Part& declared : object.each("properties")) {
        for (const auto& member : declared.schema->items()) {
            add(member.key(), declared);
        }
    }
    for (const Part& required : object.each("required")) {
        for (const Json& name : *required.schema) {
            add(name.get<std::string>(), required).is_required = true;
        }
    }
    return properties;
}

class SchemaConverter {
  public:
    SchemaConverter(const Json& document, LlamaJsonRules& llama, RuleWriter& writer)
        : document_(document), llama_(llama), writer_(writer) {}

    // For a value that satisfies all of these schemas. `depth` counts the rules that are being written.
    std::string rule_for(const std::vector<Part>& schemas, int depth) {
        Parts parts(document_);
        for (const Part& schema : schemas) {
            parts.add(schema, writer_);
        }
        return rule_for(parts, depth);
    }

  private:
    struct Conversion {
        std::string rule;
        bool is_shared = false;
        std::optional<Unsatisfiable> failure;
    };

    // The rule has its name before its body, so that a schema can contain itself.
    std::string rule_for(const Parts& parts, int depth) {
        writer_.spend(32 * parts.all().size());
        const auto [entry, is_new] = conversions_.try_emplace(parts.key());
        Conversion& conversion = entry->second;
        if (conversion.failure) {
            throw Unsatisfiable(*conversion.failure);
        }
        conversion.is_shared = !is_new;
        if (!is_new) {
            return conversion.rule;
        }
        if (depth > max_schema_depth) {
            refuse(parts.path(), "schemas are nested more than " + std::to_string(max_schema_depth) + " deep");
        }
        conversion.rule = writer_.new_name();
        try {
            writer_.define(conversion.rule, convert(parts, depth + 1));
        } catch (const Unsatisfiable& failure) {
            if (conversion.is_shared) {
                throw InvalidArgument("json_schema", failure.what());
            }
            conversion.failure = failure;
            throw;
        }
        return conversion.rule;
    }

    std::optional<std::string> rule_if_satisfiable(const std::vector<Part>& schemas, int depth) {
        try {
            return rule_for(schemas, depth);
        } catch (const Unsatisfiable&) {
            return std::nullopt;
        }
    }

    // Leaves out the options that nothing satisfies, unless that is all of them.
    template <typename Options, typename Convert> std::string any_of(const Options& options, Convert rule_for_option) {
        std::vector<std::string> rules;
        int untried = count(options);
        for (const auto& option : options) {
            --untried;
            try {
                rules.push_back(rule_for_option(option));
            } catch (const Unsatisfiable&) {
                if (rules.empty() && untried == 0) {
                    throw;
                }
            }
        }
        return writer_.any_of(rules);
    }

    std::string convert(Parts parts, int depth) {
        if (const std::vector<Part> branches = parts.take_choice(); !branches.empty()) {
            return any_of(branches, [&](const Part& branch) {
                Parts chosen = parts;
                chosen.add(branch, writer_);
                return rule_for(chosen, depth);
            });
        }
        if (const std::optional<std::string> listed = rule_for_listed_values(parts, writer_)) {
            return *listed;
        }
        const bool names_a_type = !parts.each("type").empty();
        Types types = names_a_type ? parts.allowed_types() : parts.intended_types();
        if (types.empty() && names_a_type) {
            throw Unsatisfiable(parts.path(), "no type is allowed");
        }
        if (types.count("number") != 0) {
            types.erase("integer");
        }
        return types.empty() ? llama_.any_value()
                             : any_of(types, [&](const std::string& type) { return convert_as(type, parts, depth); });
    }

    std::string convert_as(const std::string& type, const Parts& parts, int depth) {
        if (type == "object") {
            return convert_object(parts, depth);
        }
        if (type == "array") {
            return convert_array(parts, depth);
        }
        if (type == "number" || type == "integer") {
            return rule_for_number(parts, type == "integer", llama_, writer_);
        }
        return type == "string" ? rule_for_string(parts, llama_, writer_) : llama_.scalar(type);
    }

    std::string convert_object(const Parts& parts, int depth) {
        std::vector<Property> properties;
        std::vector<Property> forbidden;
        int required = 0;
        for (Property& property : named_properties(parts, writer_)) {
            const std::vector<Part> schemas = schemas_of_property(parts, property.name);
            property.rule =
                property.is_required ? rule_for(schemas, depth) : rule_if_satisfiable(schemas, depth).value_or("");
            required += property.is_required ? 1 : 0;
            (property.rule.empty() ? forbidden : properties).push_back(property);
        }
        // Where properties are declared, others must be asked for: a model would otherwise invent some.
        const std::vector<Part> additional = parts.each("additionalProperties");
        const bool has_others = forbidden.empty() && (!additional.empty() || parts.each("properties").empty());
        const std::optional<std::string> others = has_others ? rule_if_satisfiable(additional, depth) : std::nullopt;

        const size_t optional = properties.size() - required;
        if (optional > max_optional_properties) {
            refuse(parts.path(), "more than " + std::to_string(max_optional_properties) + " properties are optional");
        }
        // The converter's time grows so.
        writer_.spend(optional * optional * (16 + optional / 4) + properties.size() * properties.size() / 2);
        if (!parts.counts("minProperties", "maxProperties")
                 .covers({required, others ? Counts::unbounded : count(properties)})) {
            refuse(parts.path(),
                   "minProperties and maxProperties cannot be enforced, beyond what the properties imply");
        }
        try {
            return llama_.object(properties, others);
        } catch (const Unsupported& error) {
            refuse(parts.path(), error.what());
        }
    }

    // A tuple is written in full, and goes on only if the schema describes or demands further items.
    std::string convert_array(const Parts& parts, int depth) {
        const Counts counts = parts.counts("minItems", "maxItems");
        if (counts.least > counts.most) {
            throw Unsatisfiable(parts.path(), "minItems is above maxItems");
        }
        int64_t fixed = 0;
        for (const Part& part : parts.all()) {
            const std::optional<Part> tuple = tuple_of(part);
            fixed = std::max<int64_t>(fixed, tuple ? std::min<int64_t>(count(*tuple->schema), counts.most) : 0);
        }
        const std::string comma = R"( "," space )";
        std::string items;
        for (int64_t index = 0; index < fixed; ++index) {
            items += (index == 0 ? "" : comma) + rule_for(schemas_of_item(parts, index), depth);
        }
        const std::vector<Part> schemas = schemas_of_item(parts, fixed);
        std::optional<std::string> further;
        if (counts.least > fixed) {
            further = rule_for(schemas, depth);
        } else if (counts.most > fixed && (fixed == 0 || !schemas.empty())) {
            further = rule_if_satisfiable(schemas, depth);
        }
        if (further) {
            const int64_t leading = std::max<int64_t>(fixed, 1);
            const Counts more{std::max<int64_t>(counts.least - leading, 0),
                              counts.most == Counts::unbounded ? counts.most : counts.most - leading};
            items = (fixed == 0 ? *further : items) + " " + writer_.repeat(comma + *further, more);
        }
        const bool can_be_empty = fixed == 0 && counts.least == 0;
        return writer_.add(R"("[" space ()" + items + (can_be_empty ? " space)?" : " space)") + R"( "]")");
    }

    const Json& document_;
    LlamaJsonRules& llama_;
    RuleWriter& writer_;
    std::map<std::vector<std::pair<const Json*, int>>, Conversion> conversions_;
};

} // namespace

std::string schema_to_gbnf(const std::string& schema) {
    const Json document = parse_schema(schema);
    RuleWriter writer;
    try {
        const std::string converted = LlamaJsonRules::collect([&](LlamaJsonRules& llama) {
            writer.define("root", SchemaConverter(document, llama, writer).rule_for({Part{&document, "#"}}, 0));
        });
        return writer.text() + converted;
    } catch (const Unsatisfiable& failure) {
        throw InvalidArgument("json_schema", failure.what());
    }
}

} // namespace kcpp::grammars
