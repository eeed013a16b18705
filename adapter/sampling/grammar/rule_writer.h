#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace kcpp::grammars {

// Inclusive bounds on a number of repetitions, characters or items.
struct Counts {
    static constexpr int64_t unbounded = std::numeric_limits<int32_t>::max();
    int64_t least = 0;
    int64_t most = unbounded;

    bool covers(const Counts& other) const { return least <= other.least && other.most <= most; }
};

// A keyword that cannot be enforced. Whoever catches it knows the path.
struct Unsupported : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The GBNF that is written for a schema, and the budget of work for writing it.
class RuleWriter {
  public:
    // Throws InvalidArgument once the budget is spent.
    void spend(size_t work);

    std::string new_name() { return "r" + std::to_string(names_++); }
    void define(const std::string& name, const std::string& body);
    // These return the name of a rule.
    std::string add(const std::string& body);
    std::string any_of(const std::vector<std::string>& bodies);
    // Unlike GBNF's own braces, this takes any counts.
    std::string repeat(const std::string& body, Counts counts);

    const std::string& text() const { return text_; }

  private:
    std::string exactly(const std::string& rule, int64_t times);
    std::string up_to(const std::string& rule, int64_t times);

    std::string text_;
    std::map<std::string, std::string> names_by_body_;
    int names_ = 0;
    int64_t work_ = 0;
};

} // namespace kcpp::grammars
