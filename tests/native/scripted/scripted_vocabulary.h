#pragma once

#include "adapter/runner/vocabulary.h"

namespace kcpp::scripted {

// Ids 0 to 255 are bytes. These control tokens follow, and then any words that a test adds.
constexpr Token bos = 256;           // <s>
constexpr Token eos = 257;           // </s>
constexpr Token turn_start = 258;    // <|im_start|>
constexpr Token turn_end = 259;      // <|im_end|>
constexpr Token tool = 260;          // <|tool|>
constexpr Token infill_prefix = 261; // <|prefix|>
constexpr Token infill_suffix = 262; // <|suffix|>
constexpr Token infill_middle = 263; // <|middle|>
constexpr int vocabulary_size = 264; // without added words

class ScriptedVocabulary final : public Vocabulary {
  public:
    explicit ScriptedVocabulary(bool add_bos = true, const std::vector<std::string>& words = {})
        : special_tokens_{bos, add_bos, {eos, turn_end}, {}, infill_prefix, infill_suffix, infill_middle, eos} {
        for (int byte = 0; byte < bos; ++byte) {
            spellings_.emplace_back(1, static_cast<char>(byte));
        }
        spellings_.insert(spellings_.end(), {"<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|tool|>", "<|prefix|>",
                                             "<|suffix|>", "<|middle|>"});
        spellings_.insert(spellings_.end(), words.begin(), words.end());
    }

    int size() const override { return count(spellings_); }
    const SpecialTokens& special_tokens() const override { return special_tokens_; }
    bool is_special(Token token) const override { return token >= bos && token < vocabulary_size; }
    std::string_view spelling(Token token) const override { return spellings_.at(token); }
    std::string_view piece(Token token) const override { return is_special(token) ? "" : spelling(token); }

    Tokens tokenize(std::string_view text) const override { return longest_tokens(text, bos); }
    Tokens tokenize_plain(std::string_view text) const override { return longest_tokens(text, vocabulary_size); }

    // Takes the longest token at each point: a byte, or one from `first_word` on.
    Tokens longest_tokens(std::string_view text, Token first_word) const {
        Tokens tokens;
        while (!text.empty()) {
            Token longest = static_cast<unsigned char>(text.front());
            for (Token token = first_word; token < size(); ++token) {
                const bool is_longer = spelling(token).size() > spelling(longest).size();
                longest = is_longer && text.rfind(spelling(token), 0) == 0 ? token : longest;
            }
            tokens.push_back(longest);
            text.remove_prefix(spelling(longest).size());
        }
        return tokens;
    }

    std::string detokenize(const Tokens& tokens, bool render_special) const override {
        std::string text;
        for (const Token token : tokens) {
            text += render_special ? spelling(token) : piece(token);
        }
        return text;
    }

  private:
    SpecialTokens special_tokens_;
    std::vector<std::string> spellings_;
};

} // namespace kcpp::scripted
