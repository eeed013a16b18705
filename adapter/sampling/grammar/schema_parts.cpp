#include "adapter/sampling/grammar/schema_parts.h"

#include "adapter/basics.h"
#include "adapter/sampling/grammar/grammar_limits.h"
#include "adapter/sampling/grammar/schema_keywords.h"
#include "adapter/text/utf8.h"

namespace kcpp::grammars {
namespace {

constexpr size_t work_of_a_part = 32;

std::string percent_decoded(const std::string& text) {
    std::string decoded;
    for (size_t offset = 0; offset < text.size(); ++offset) {
        const std::string digits = text[offset] == '%' ? text.substr(offset + 1, 2) : "";
        if (digits.size() == 2 && digits.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos) {
            decoded += static_cast<char>(std::stoi(digits, nullptr, 16));
            offset += 2;
        } else {
            decoded += text[offset];
        }
    }
    return decoded;
}

} // namespace

void refuse(const std::string& path, const std::string& message) {
    throw InvalidArgument("json_schema", path + ": " + message);
}

Json parse_schema(const std::string& text) {
    require_json_within(text, schema_limits, "json_schema");
    try {
        return Json::parse(text);
    } catch (const Json::exception& error) {
        const std::string message = error.what();
        refuse("not JSON", repair_utf8(message.substr(message.find("] ") + 2, 200)));
    }
}

const Json* Part::find(const std::string& keyword) const {
    const auto found = schema->find(keyword);
    return found == schema->end() ? nullptr : &*found;
}

Part Part::child(const std::string& keyword) const {
    return {&schema->at(keyword), path + (Json::json_pointer() / keyword).to_string()};
}

Part Part::child(size_t index) const {
    return {&schema->at(index), path + "/" + std::to_string(index)};
}

void Parts::add(Part part, RuleWriter& writer) {
    writer.spend(work_of_a_part + part.path.size() + parts_.size() + 4 * part.schema->size());
    int depth = 0;
    for (int ancestor = part.parent; ancestor >= 0; ancestor = parts_[ancestor].parent) {
        if (parts_[ancestor].schema == part.schema) {
            refuse(parts_[part.parent].path, "this refers to itself with no object or array in between");
        }
        if (++depth > max_schema_depth) {
            refuse(part.path, "schemas are nested more than " + std::to_string(max_schema_depth) + " deep");
        }
    }
    if (std::any_of(parts_.begin(), parts_.end(), [&](const Part& other) { return other.schema == part.schema; })) {
        return;
    }
    if (*part.schema == false) {
        throw Unsatisfiable(part.path, "the schema false allows no value");
    }
    check_keywords(part);
    const int index = count(parts_);
    parts_.push_back(part);
    const auto add_below = [&](Part below) {
        below.parent = index;
        add(std::move(below), writer);
    };
    if (part.find("$ref") != nullptr) {
        add_below(resolve(part.child("$ref")));
    }
    if (const Json* all = part.find("allOf")) {
        for (size_t member = 0; member < all->size(); ++member) {
            add_below(part.child("allOf").child(member));
        }
    }
}

Part Parts::resolve(const Part& reference) const {
    const auto& target = reference.schema->get_ref<const std::string&>();
    if (target.rfind('#', 0) != 0) {
        refuse(reference.path, "only a reference into the schema itself, starting with #, is supported");
    }
    try {
        return {&document_->at(Json::json_pointer(percent_decoded(target.substr(1)))), target};
    } catch (const Json::exception&) {
        refuse(reference.path, "there is nothing at " + target);
    }
}

std::vector<Part> Parts::take_choice() {
    std::vector<Part> branches;
    for (int index = 0; index < count(parts_) && branches.empty(); ++index) {
        Part& part = parts_[index];
        const bool has_any_of = part.find("anyOf") != nullptr;
        const int choices = (has_any_of ? 1 : 0) + (part.find("oneOf") != nullptr ? 1 : 0);
        if (part.choices_made < choices) {
            const Part choice = part.child(has_any_of && part.choices_made == 0 ? "anyOf" : "oneOf");
            ++part.choices_made;
            for (size_t branch = 0; branch < choice.schema->size(); ++branch) {
                branches.push_back(choice.child(branch));
                branches.back().parent = index;
            }
        }
    }
    return branches;
}

std::vector<std::pair<const Json*, int>> Parts::key() const {
    std::vector<std::pair<const Json*, int>> key;
    for (const Part& part : parts_) {
        if (constrains_by_itself(*part.schema)) {
            key.emplace_back(part.schema, part.choices_made);
        }
    }
    return key;
}

std::vector<Part> Parts::each(const std::string& keyword) const {
    std::vector<Part> found;
    for (const Part& part : parts_) {
        if (part.find(keyword) != nullptr) {
            found.push_back(part.child(keyword));
        }
    }
    return found;
}

Counts Parts::counts(const std::string& least_keyword, const std::string& most_keyword) const {
    const auto value_of = [](const Part& part) {
        return static_cast<int64_t>(std::min<double>(part.schema->get<double>(), Counts::unbounded));
    };
    Counts counts;
    for (const Part& least : each(least_keyword)) {
        counts.least = std::max(counts.least, value_of(least));
    }
    for (const Part& most : each(most_keyword)) {
        counts.most = std::min(counts.most, value_of(most));
    }
    return counts;
}

Types Parts::allowed_types() const {
    Types allowed = all_types();
    for (const Part& part : parts_) {
        const Json* type = part.find("type");
        if (type == nullptr) {
            continue;
        }
        Types named = type->is_array() ? type->get<Types>() : Types{type->get<std::string>()};
        if (named.count("number") != 0) {
            named.insert("integer");
        }
        if (const Json* nullable = part.find("nullable"); nullable != nullptr && *nullable == true) {
            named.insert("null");
        }
        for (const std::string& name : all_types()) {
            if (named.count(name) == 0) {
                allowed.erase(name);
            }
        }
    }
    return allowed;
}

Types Parts::intended_types() const {
    Types intended;
    for (const Part& part : parts_) {
        intended.merge(types_constrained_by(*part.schema));
    }
    return intended;
}

} // namespace kcpp::grammars
