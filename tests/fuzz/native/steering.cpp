#include "tests/fuzz/native/targets.h"

#include <sstream>

namespace kcpp::fuzzing {
namespace {

// The model tries to say `text`, so that the matchers meet it.
void write_under(ReplyOptions rules, const std::string& text) {
    static Bench bench(MemoryKind::rewindable);
    RequestOptions options;
    options.prompt = "[[" + text.substr(0, 40) + "]]";
    options.reply = std::move(rules);
    options.reply.max_length = 16;
    options.reply.sampling.seed = 1;
    try {
        bench.complete(options);
    } catch (const InvalidArgument&) { // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
}

} // namespace

// A reply, and a ban on each line. A line's first byte holds its flags.
void ban_lists(std::string_view input) {
    const std::vector<std::string> parts = parts_of(input, 2);
    ReplyOptions rules;
    std::istringstream lines(parts[1]);
    for (std::string line; std::getline(lines, line) && !line.empty();) {
        const auto flags = static_cast<uint8_t>(line[0]);
        rules.bans.push_back({line.substr(1), (flags & 1U) != 0, (flags & 2U) != 0, (flags & 4U) != 0 ? 0.5F : 0});
    }
    write_under(std::move(rules), parts[0]);
}

// A reply, GBNF or a schema, and a trigger.
void grammars(std::string_view input) {
    const std::vector<std::string> parts = parts_of(input, 3);
    ReplyOptions rules;
    rules.grammar = GrammarSource{};
    rules.grammar->text = parts[1];
    rules.grammar->is_schema = parts[1].rfind('{', 0) == 0;
    rules.grammar->triggers.assign(parts[2].empty() ? 0 : 1, parts[2]);
    write_under(std::move(rules), parts[0]);
}

} // namespace kcpp::fuzzing
