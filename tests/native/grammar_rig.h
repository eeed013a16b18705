#pragma once

#include "adapter/sampling/grammar/grammar_cache.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <random>

namespace kcpp {

inline std::string repeated_text(const std::string& text, int times) {
    std::string result;
    for (int index = 0; index < times; ++index) {
        result += text;
    }
    return result;
}

// Grammars over a vocabulary whose words cross the boundaries of rules, triggers and characters.
struct GrammarRig {
    static std::vector<std::string> words() {
        std::vector<std::string> list{"ab",  "abc", "abc",     "abcdef", "ba",   "aa",       " the",   "12",
                                      "0.",  ".5",  "true",    "null",   "{\"",  "\":",      "\",",    "\"}",
                                      "\"]", "\\n", "\\u00",   "a\"",    ", \"", "\n  ",     "é",      "éa",
                                      "€",   "😀",  "<think>", "<call",  "ll>",  "x<call>{", "<call>x"};
        list.insert(list.end(), {"a\xC3", "\xA9z", "\xE2\x82", "\x82\xAC", "\xAC\"", "\xF0\x9F", "\x98\x80\xF0",
                                 "a\xFF", "\xED\xA0", "\xC0\xAF", std::string(32, 'a'), std::string(33, 'a')});
        return list;
    }

    explicit GrammarRig(const grammars::Budgets& budgets = {}) : cache(vocabulary, budgets) {}

    std::shared_ptr<Grammar> gbnf(const std::string& text, const std::vector<std::string>& triggers = {}) {
        return cache.compile({text, false, "root", triggers});
    }
    std::shared_ptr<Grammar> schema(const std::string& text) { return cache.compile({text, true, "root", {}}); }
    Token token(const std::string& spelling) const {
        const Tokens tokens = vocabulary.tokenize(spelling);
        REQUIRE(tokens.size() == 1);
        return tokens.front();
    }

    // "FIELD: MESSAGE", cut to the length of what is expected.
    void check_refusal(const GrammarSource& source, const std::string& expected) {
        std::string refusal = "it compiled";
        try {
            cache.compile(source);
        } catch (const InvalidArgument& error) {
            refusal = error.field + ": " + error.what();
        }
        INFO(source.text.substr(0, 200), " gave ", refusal);
        CHECK(refusal.substr(0, expected.size()) == expected);
    }

    // An allowed token that does not end the reply, or no_token.
    Token draw(Grammar& grammar, const GrammarState& state) {
        const TokenMask* mask = grammar.allowed(state);
        Tokens tokens;
        for (Token token = 0; token < vocabulary.size(); ++token) {
            if ((mask == nullptr || mask->contains(token)) && !vocabulary.is_end(token)) {
                tokens.push_back(token);
            }
        }
        return tokens.empty() ? no_token : tokens[random() % tokens.size()];
    }

    scripted::ScriptedVocabulary vocabulary{true, words()};
    GrammarCache cache;
    std::mt19937 random{7};
};

inline bool matches(Grammar& grammar, std::string_view text) {
    const std::optional<GrammarState> state = grammar.advance(grammar.start(), text);
    return state && grammar.can_end(*state);
}

inline GrammarState state_after(Grammar& grammar, std::string_view text) {
    const std::optional<GrammarState> state = grammar.advance(grammar.start(), text);
    REQUIRE(state.has_value());
    return state.value_or(GrammarState{});
}

} // namespace kcpp
