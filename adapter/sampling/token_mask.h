#pragma once

#include "adapter/basics.h"

#include <vector>

namespace kcpp {

// A set of token ids, one bit each.
class TokenMask {
  public:
    explicit TokenMask(int vocabulary_size) : words_((vocabulary_size + 63) / 64) {}

    void add(Token token) {
        size_ += contains(token) ? 0 : 1;
        words_[token / 64] |= uint64_t{1} << (token % 64);
    }
    bool contains(Token token) const { return ((words_[token / 64] >> (token % 64)) & 1U) != 0; }
    int size() const { return size_; }
    // Token 64 * i + j is bit j of word i.
    const std::vector<uint64_t>& words() const { return words_; }

  private:
    std::vector<uint64_t> words_;
    int size_ = 0;
};

} // namespace kcpp
