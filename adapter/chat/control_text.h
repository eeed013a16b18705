// Keeps the name of a control token from becoming that token when it stands in a message.
//
// A mark goes inside each such name before the template runs, and the prompt is tokenized apart at the marks. The
// flags that llama.cpp puts on a prompt's parts would not do: they miss a prefill and what a filter has rebuilt, and
// they cover the role, from which templates make real control tokens.
#pragma once

#include "adapter/runner/vocabulary.h"

#include <bitset>
#include <set>
#include <unordered_set>

namespace kcpp {

class ControlText {
  public:
    explicit ControlText(const Vocabulary& vocabulary);

    const Vocabulary& vocabulary() const { return vocabulary_; }
    // The names in `allowed` are left as they are.
    std::string marked(std::string_view text, const std::vector<std::string>& allowed = {}) const;
    static std::string unmarked(std::string_view text);

    Tokens tokenize(std::string_view marked_text) const;
    // The text's special tokens, and between them its plain runs.
    Pieces pieces(std::string_view marked_text) const;

  private:
    const Vocabulary& vocabulary_;
    std::unordered_set<std::string_view> names_;
    std::set<size_t> lengths_;
    std::bitset<256> first_bytes_;
};

} // namespace kcpp
