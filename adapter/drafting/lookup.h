// Guesses the next token from the places where the text has gone the same way before.
#pragma once

#include "adapter/drafting/guess.h"

#include <array>
#include <functional>

namespace kcpp {

class Lookup {
  public:
    // `predictions` are texts that the reply to `prompt` may resemble.
    Lookup(const Tokens& prompt, const std::vector<Tokens>& predictions);

    // Makes it the text to go on from. Only what differs from the last one is indexed.
    void follow(const Tokens& text);
    void append(Token token);
    // Among the tokens that `may_follow`. It has no token if nothing is alike.
    Guess guess(const std::function<bool(Token)>& may_follow) const;

  private:
    // Links each place to the last one that the same `order` tokens led to, or tokens with the same hash.
    struct Chain {
        int order;
        std::vector<int> latest;  // by hash
        std::vector<int> earlier; // by place; place n lies after the first n tokens
    };
    struct Likeness {
        double score;
        bool after_change; // the last token differs, as where a name was replaced
    };

    size_t bucket_of(const Chain& chain, int place) const;
    void remove_last();
    std::vector<int> similar_places() const;
    Likeness likeness_at(int place) const;

    Tokens tokens_; // the predictions, then the text
    int text_begin_ = 0;
    std::array<Chain, 3> chains_{{{1, {}, {}}, {2, {}, {}}, {5, {}, {}}}};
};

} // namespace kcpp
