#pragma once

#include "adapter/basics.h"

#include <string>
#include <string_view>

namespace kcpp {

struct SpecialTokens {
    Token bos = no_token;
    bool add_bos = false;
    Tokens ends;       // each of these ends a reply
    Tokens suppressed; // the model's makers say never to draw these
};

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
    virtual std::string detokenize(const Tokens& tokens, bool render_special) const = 0;
    // The bytes that the token adds to a reply; none for a control token.
    virtual std::string piece(Token token) const = 0;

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
