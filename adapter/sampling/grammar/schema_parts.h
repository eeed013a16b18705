// Several schemas can apply to one value: through allOf, a $ref, or the branch of an anyOf together with the keywords
// beside it. They are kept as a list of parts, each pointing into the document, rather than merged.
#pragma once

#include "adapter/sampling/grammar/rule_writer.h"

#include <nlohmann/json.hpp>

#include <set>

namespace kcpp::grammars {

using Json = nlohmann::ordered_json;

[[noreturn]] void refuse(const std::string& path, const std::string& message);

// No value satisfies these parts. That is no error in a branch or an optional property.
struct Unsatisfiable : std::runtime_error {
    Unsatisfiable(const std::string& path, const std::string& reason) : std::runtime_error(path + ": " + reason) {}
};

Json parse_schema(const std::string& text);

struct Part {
    const Json* schema;
    std::string path;
    int parent = -1;      // the part that brought this one in for the same value
    int choices_made = 0; // of its anyOf and its oneOf

    const Json* find(const std::string& keyword) const;
    // The schema under a keyword, or under an index or name below that.
    Part child(const std::string& keyword) const;
    Part child(size_t index) const;
};

// The JSON types that a value may have. "number" does not stand for the integers here: they are listed as well.
using Types = std::set<std::string>;

class Parts {
  public:
    explicit Parts(const Json& document) : document_(&document) {}

    // Also adds the parts that this one refers to. Refuses malformed keywords and those that cannot be enforced.
    void add(Part part, RuleWriter& writer);
    // Takes the first anyOf or oneOf that is still open, and returns its branches; none if all are taken.
    std::vector<Part> take_choice();

    const std::vector<Part>& all() const { return parts_; }
    const std::string& path() const { return parts_.front().path; }
    // Equal for lists that constrain alike, wherever they were referred from.
    std::vector<std::pair<const Json*, int>> key() const;

    // The keyword in each part that has it.
    std::vector<Part> each(const std::string& keyword) const;
    Counts counts(const std::string& least_keyword, const std::string& most_keyword) const;
    Types allowed_types() const;
    // Where no type is named, those that the keywords are about; empty if any value will do.
    Types intended_types() const;

  private:
    Part resolve(const Part& reference) const;

    const Json* document_;
    std::vector<Part> parts_;
};

} // namespace kcpp::grammars
