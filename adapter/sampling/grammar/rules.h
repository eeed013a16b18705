#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/sampling/grammar/characters.h"

namespace kcpp::grammars {

struct Step {
    enum class Kind : uint8_t { end, rule, character, token };
    Kind kind;
    int index; // into alternatives, character_sets or token_sets
};

struct TokenSet {
    Ranges ids;
    bool is_inverted;
    // An inverted set stands for ordinary text, so it admits no control token.
    bool admits(Token token, bool is_text) const {
        return is_inverted ? is_text && !contains(ids, token) : contains(ids, token);
    }
};

// A grammar with every rule defined, no set empty and no left recursion.
struct Rules {
    std::vector<Step> steps;                    // each alternative's, and then an end
    std::vector<std::vector<int>> alternatives; // for each rule, where they start in `steps`
    std::vector<Ranges> character_sets;
    std::vector<TokenSet> token_sets;
    Ranges named_tokens; // as in llama.cpp, these match token rules only, and never as text
    int root = 0;

    size_t bytes() const;
};

// Throws InvalidArgument for "grammar" or "grammar_root".
Rules parse_gbnf(std::string_view source, const std::string& root, const Vocabulary& vocabulary);

} // namespace kcpp::grammars
