#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/sampling/grammar/automaton.h"
#include "adapter/sampling/token_mask.h"

namespace kcpp::grammars {

// A vocabulary arranged for finding the tokens that an automaton allows. Never changes once it is built.
//
// Nearly all tokens are short runs of plain characters. Inside a JSON string only their length matters, so they are
// taken from a ready mask, and a walk visits just the few others.
class VocabularyIndex {
  public:
    enum class Shape : uint8_t {
        control,      // adds no text, or ends the reply
        whole,        // whole characters
        unfinished,   // ends inside a character
        continuation, // starts inside a character
        malformed,
    };

    explicit VocabularyIndex(const Vocabulary& vocabulary);

    const Vocabulary& vocabulary() const { return vocabulary_; }
    Shape shape(Token token) const { return shapes_[token]; }
    const Tokens& continuations() const { return continuations_; }
    // The whole and unfinished tokens whose text can follow `set`.
    TokenMask allowed_as_text(Automaton& automaton, StackSet& set) const;

  private:
    struct Node {
        Range characters; // more than one only for the unfinished character that ends a token
        Token token;      // the one that ends here, if any
        int depth;
        int end; // of its descendants, which follow it directly
    };
    using Trie = std::vector<Node>;

    Trie build_trie(const Tokens& tokens) const;
    void walk(const Trie& trie, Automaton& automaton, StackSet& set, TokenMask& mask) const;

    const Vocabulary& vocabulary_;
    std::vector<Shape> shapes_;
    Tokens continuations_;
    std::vector<TokenMask> plain_up_to_length_;
    Trie plain_;
    Trie others_;
    size_t longest_ = 0;
};

} // namespace kcpp::grammars
