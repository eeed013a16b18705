#pragma once

#include "adapter/basics.h"

#include <vector>

namespace kcpp {

// A number for each of a few tokens. It is reused from draw to draw, and clearing costs only as much as was entered.
class TokenTally {
  public:
    explicit TokenTally(int vocabulary_size) : values_(vocabulary_size, absent) {}

    void clear() {
        for (const Token token : tokens_) {
            values_[token] = absent;
        }
        tokens_.clear();
    }

    // Enters a new token at 0. Values must not be made negative.
    int& operator[](Token token) {
        if (values_[token] == absent) {
            values_[token] = 0;
            tokens_.push_back(token);
        }
        return values_[token];
    }

    // In the order of their entry.
    const Tokens& tokens() const { return tokens_; }

  private:
    static constexpr int absent = -1;

    std::vector<int> values_;
    Tokens tokens_;
};

} // namespace kcpp
