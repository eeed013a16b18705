#pragma once

#include "adapter/basics.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

namespace kcpp {

struct SpecialTokens {
    Token bos = no_token;
    bool add_bos = false;
    Tokens ends;       // each of these ends a reply
    Tokens suppressed; // the model's makers say never to draw these
    // For filling in the middle.
    Token infill_prefix = no_token;
    Token infill_suffix = no_token;
    Token infill_middle = no_token;
    Token eos = no_token;                      // the one end token that templates know by name
    std::map<std::string, Token> in_file = {}; // by role, as llama.cpp finds them; no_token for one that is absent
};

// Some text, and the token that it is, if it is one.
struct Piece {
    Token token;
    std::string text;
};
using Pieces = std::vector<Piece>;

// Turns text into tokens and back. Safe to use from many threads at once. Ids must be below size().
class Vocabulary {
  public:
    virtual ~Vocabulary() = default;

    virtual int size() const = 0;
    virtual const SpecialTokens& special_tokens() const = 0;
    // A control token or one that was added by name, as opposed to a learned piece of text.
    virtual bool is_special(Token token) const = 0;

    // Recognises the text of special tokens, and adds none by itself.
    virtual Tokens tokenize(std::string_view text) const = 0;
    virtual Tokens tokenize_plain(std::string_view text) const = 0;
    virtual std::string detokenize(const Tokens& tokens, bool render_special) const = 0;
    // The token's bytes, a control token's name included. A table look-up, valid for as long as the vocabulary.
    virtual std::string_view spelling(Token token) const = 0;
    // The bytes that the token adds to a reply: its spelling, but none for a control token.
    virtual std::string_view piece(Token token) const = 0;

    bool is_end(Token token) const {
        const Tokens& ends = special_tokens().ends;
        return std::find(ends.begin(), ends.end(), token) != ends.end();
    }

    void validate(const Tokens& tokens, const std::string& field) const {
        for (const Token token : tokens) {
            if (token < 0 || token >= size()) {
                throw InvalidArgument(field, "token id " + std::to_string(token) +
                                                 " is outside this model's vocabulary, 0 to " +
                                                 std::to_string(size() - 1));
            }
        }
    }
};

} // namespace kcpp
