#include "adapter/sampling/grammar/gbnf_parts.h"

#include "adapter/sampling/grammar/gbnf_text.h"

#include "adapter/sampling/grammar/grammar_limits.h"

#include <cstdlib>

namespace kcpp::grammars {
namespace {

// Of the name, literal, set, token, repetition, comment or other character that the text starts with.
size_t lexeme_length(std::string_view text) {
    constexpr std::string_view openers = "\"[<{#";
    constexpr std::string_view closers = "\"]>}\n";
    const size_t kind = openers.find(text.front());
    size_t length = 1;
    if (kind == std::string_view::npos) {
        while (is_name_byte(text.front()) && length < text.size() && is_name_byte(text[length])) {
            ++length;
        }
        return length;
    }
    while (length < text.size() && text[length] != closers[kind]) {
        length += text[length] == '\\' ? 2 : 1;
    }
    return std::min(length + 1, text.size());
}

template <typename Change> std::string with_each_lexeme(std::string_view gbnf, const Change& change) {
    std::string result;
    while (!gbnf.empty()) {
        const size_t length = lexeme_length(gbnf);
        result += change(std::string(gbnf.substr(0, length)));
        gbnf.remove_prefix(length);
    }
    return result;
}

} // namespace

std::string with_rule_prefix(std::string_view gbnf, const std::string& prefix) {
    return with_each_lexeme(
        gbnf, [&](const std::string& lexeme) { return is_name_byte(lexeme.front()) ? prefix + lexeme : lexeme; });
}

std::string either_of(std::string_view first, std::string_view second) {
    return "root ::= first-root | second-root\n" + with_rule_prefix(first, "first-") + "\n" +
           with_rule_prefix(second, "second-");
}

std::string without_large_bounds(std::string_view gbnf) {
    return with_each_lexeme(gbnf, [](const std::string& lexeme) {
        const size_t comma = lexeme.front() == '{' ? lexeme.find(',') : std::string::npos;
        const bool is_large = comma != std::string::npos && std::strtod(&lexeme[comma + 1], nullptr) >= max_repetitions;
        return is_large ? lexeme.substr(0, comma) + ",}" : lexeme;
    });
}

} // namespace kcpp::grammars
