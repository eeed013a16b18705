#include "adapter/sampling/grammar/rule_writer.h"

#include "adapter/basics.h"
#include "adapter/sampling/grammar/grammar_limits.h"

namespace kcpp::grammars {
namespace {

// Larger counts are written as blocks of so many, blocks of blocks, and a remainder.
constexpr int64_t block_size = 128;
constexpr size_t work_of_a_rule = 64;

} // namespace

void RuleWriter::spend(size_t work) {
    work_ += static_cast<int64_t>(work);
    if (work_ > max_schema_work) {
        throw InvalidArgument("json_schema", "#: the schema is too large once its alternatives are written out");
    }
}

void RuleWriter::define(const std::string& name, const std::string& body) {
    spend(work_of_a_rule + body.size());
    text_ += name + " ::= " + (body.empty() ? "\"\"" : body) + "\n";
}

std::string RuleWriter::add(const std::string& body) {
    spend(body.size());
    const auto [entry, is_new] = names_by_body_.try_emplace(body);
    if (is_new) {
        entry->second = new_name();
        define(entry->second, body);
    }
    return entry->second;
}

std::string RuleWriter::any_of(const std::vector<std::string>& bodies) {
    std::string choice;
    for (const std::string& body : bodies) {
        choice += (choice.empty() ? "" : " | ") + (body.empty() ? "\"\"" : body);
    }
    return add(choice);
}

std::string RuleWriter::repeat(const std::string& body, Counts counts) {
    const std::string rule = add(body);
    const std::string required = exactly(rule, counts.least);
    return add(required + " " +
               (counts.most == Counts::unbounded ? rule + "*" : up_to(rule, counts.most - counts.least)));
}

std::string RuleWriter::exactly(const std::string& rule, int64_t times) {
    if (times <= block_size) {
        return rule + "{" + std::to_string(times) + "}";
    }
    return exactly(add(exactly(rule, block_size)), times / block_size) + " " + exactly(rule, times % block_size);
}

std::string RuleWriter::up_to(const std::string& rule, int64_t times) {
    if (times <= block_size) {
        return add(rule + "{0," + std::to_string(times) + "}");
    }
    const std::string block = add(exactly(rule, block_size));
    const int64_t blocks = times / block_size;
    return any_of({up_to(block, blocks - 1) + " " + up_to(rule, block_size - 1),
                   exactly(block, blocks) + " " + up_to(rule, times % block_size)});
}

} // namespace kcpp::grammars
