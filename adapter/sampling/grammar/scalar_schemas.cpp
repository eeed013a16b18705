#include "adapter/sampling/grammar/scalar_schemas.h"

#include "adapter/sampling/grammar/number_rule.h"
#include "adapter/sampling/grammar/pattern_rule.h"
#include "adapter/sampling/grammar/schema_keywords.h"

#include <cmath>

namespace kcpp::grammars {
namespace {

// The tightest bound on one side of a number.
class Limit {
  public:
    Limit(const Parts& parts, bool is_lower) : is_lower_(is_lower) {
        for (const Part& part : parts.all()) {
            const Json* exclusive = part.find(is_lower ? "exclusiveMinimum" : "exclusiveMaximum");
            if (const Json* inclusive = part.find(is_lower ? "minimum" : "maximum")) {
                tighten(*inclusive, exclusive != nullptr && *exclusive == true);
            }
            if (exclusive != nullptr && exclusive->is_number()) {
                tighten(*exclusive, true);
            }
        }
    }

    bool admits(const Json& number) const {
        if (value_ == nullptr) {
            return true;
        }
        const auto own = value_->get<long double>();
        const auto other = number.get<long double>();
        return own == other ? !is_exclusive_ : (other > own) == is_lower_;
    }

    std::optional<Bound> bound() const {
        return value_ == nullptr ? std::nullopt : std::optional(Bound{value_->dump(), is_exclusive_});
    }

  private:
    void tighten(const Json& value, bool is_exclusive) {
        if (admits(value)) {
            value_ = &value;
            is_exclusive_ = is_exclusive;
        }
    }

    bool is_lower_;
    const Json* value_ = nullptr;
    bool is_exclusive_ = false;
};

// Sorts out the values of an enum that the keywords beside it forbid.
class ValueFilter {
  public:
    explicit ValueFilter(const Parts& parts)
        : path_(parts.path()), types_(parts.allowed_types()), constrained_(parts.intended_types()), lower_(parts, true),
          upper_(parts, false), lengths_(parts.counts("minLength", "maxLength")),
          has_pattern_(!parts.each("pattern").empty()), needs_integer_(!parts.each("multipleOf").empty()) {}

    bool admits(const Json& value) const {
        if (value.is_number()) {
            const bool is_integer = std::floor(value.get<double>()) == value.get<double>();
            return types_.count(is_integer ? "integer" : "number") != 0 && (is_integer || !needs_integer_) &&
                   lower_.admits(value) && upper_.admits(value);
        }
        if (types_.count(value.type_name()) == 0) {
            return false;
        }
        if (value.is_string() ? has_pattern_ : constrained_.count(value.type_name()) != 0) {
            refuse(path_, "enum and const cannot be combined with a pattern, or with keywords for arrays or objects");
        }
        if (!value.is_string()) {
            return true;
        }
        const auto& text = value.get_ref<const std::string&>();
        const int64_t length =
            std::count_if(text.begin(), text.end(), [](unsigned char byte) { return byte >> 6U != 2; });
        return lengths_.covers({length, length});
    }

  private:
    std::string path_;
    Types types_;
    Types constrained_;
    Limit lower_;
    Limit upper_;
    Counts lengths_;
    bool has_pattern_;
    bool needs_integer_;
};

// The value of a keyword that cannot be enforced twice over.
std::optional<Part> only(const Parts& parts, const std::string& keyword) {
    const std::vector<Part> found = parts.each(keyword);
    for (const Part& other : found) {
        if (*other.schema != *found.front().schema) {
            refuse(other.path, "this cannot be combined with " + found.front().path);
        }
    }
    return found.empty() ? std::nullopt : std::optional(found.front());
}

std::string quoted(const std::string& rule, RuleWriter& writer) {
    return writer.add(R"("\"" )" + rule + R"( "\"")");
}

} // namespace

std::optional<std::string> rule_for_listed_values(const Parts& parts, RuleWriter& writer) {
    std::vector<Json> lists;
    for (const Part& list : parts.each("enum")) {
        lists.push_back(*list.schema);
    }
    for (const Part& value : parts.each("const")) {
        lists.push_back(Json::array({*value.schema}));
    }
    if (lists.empty()) {
        return std::nullopt;
    }
    const ValueFilter filter(parts);
    std::set<std::string> common;
    for (const Json& list : lists) {
        std::set<std::string> kept;
        for (const Json& value : list) {
            std::string text = value.dump();
            writer.spend(16 + text.size());
            if (&list == &lists.front() ? filter.admits(value) : common.count(text) != 0) {
                kept.insert(std::move(text));
            }
        }
        common = std::move(kept);
    }
    if (common.empty()) {
        throw Unsatisfiable(parts.path(), "none of the listed values is allowed");
    }
    std::vector<std::string> literals(common.size());
    std::transform(common.begin(), common.end(), literals.begin(), literal);
    return writer.any_of(literals);
}

std::string rule_for_string(const Parts& parts, LlamaJsonRules& llama, RuleWriter& writer) {
    const Counts lengths = parts.counts("minLength", "maxLength");
    if (lengths.least > lengths.most) {
        throw Unsatisfiable(parts.path(), "minLength is above maxLength");
    }
    // A pattern beside a format is how zod spells that format out.
    const std::optional<Part> pattern = only(parts, "pattern");
    if (const std::optional<Part> keyword = pattern ? pattern : only(parts, "format")) {
        const auto& text = keyword->schema->get_ref<const std::string&>();
        writer.spend(4 * text.size());
        try {
            if (pattern) {
                return quoted(pattern_rule(parse_pattern(text), lengths, writer), writer);
            }
            if (const std::optional<std::string> rule = llama.formatted_string(text, lengths)) {
                return *rule;
            }
        } catch (const Unsupported& error) {
            refuse(keyword->path, error.what());
        }
    }
    return quoted(writer.repeat("char", lengths), writer);
}

std::string rule_for_number(const Parts& parts, bool is_integer, LlamaJsonRules& llama, RuleWriter& writer) {
    is_integer = is_integer || !parts.each("multipleOf").empty();
    const std::optional<Bound> lowest = Limit(parts, true).bound();
    const std::optional<Bound> highest = Limit(parts, false).bound();
    if (!lowest && !highest) {
        return llama.scalar(is_integer ? "integer" : "number");
    }
    try {
        if (const std::optional<std::string> rule = number_rule(lowest, highest, is_integer, writer)) {
            return *rule;
        }
    } catch (const Unsupported& error) {
        refuse(parts.path(), error.what());
    }
    throw Unsatisfiable(parts.path(), "no number lies within the bounds");
}

} // namespace kcpp::grammars
