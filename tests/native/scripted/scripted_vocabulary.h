#pragma once

#include "adapter/runner/vocabulary.h"

#include <array>

namespace kcpp::scripted {

// Ids 0 to 255 are bytes, and the rest are these control tokens.
constexpr std::array<std::string_view, 5> control_texts = {"<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|tool|>"};
constexpr Token bos = 256;
constexpr Token eos = 257;
constexpr Token turn_start = 258;
constexpr Token turn_end = 259;
constexpr Token tool = 260;
constexpr int vocabulary_size = 261;

class ScriptedVocabulary final : public Vocabulary {
  public:
    explicit ScriptedVocabulary(bool add_bos = true) : special_tokens_{bos, add_bos, {eos, turn_end}, {}} {}

    int size() const override { return vocabulary_size; }
    const SpecialTokens& special_tokens() const override { return special_tokens_; }
    bool is_special(Token token) const override { return token >= bos; }

    Tokens tokenize(std::string_view text) const override {
        Tokens tokens;
        while (!text.empty()) {
            Token token = static_cast<unsigned char>(text.front());
            for (int index = 0; index < count(control_texts); ++index) {
                token = text.rfind(control_texts.at(index), 0) == 0 ? bos + index : token;
            }
            tokens.push_back(token);
            text.remove_prefix(is_special(token) ? control_texts.at(token - bos).size() : 1);
        }
        return tokens;
    }

    std::string detokenize(const Tokens& tokens, bool render_special) const override {
        std::string text;
        for (const Token token : tokens) {
            text += is_special(token) && render_special ? std::string(control_texts.at(token - bos)) : piece(token);
        }
        return text;
    }

    std::string piece(Token token) const override {
        return is_special(token) ? "" : std::string(1, static_cast<char>(token));
    }

  private:
    SpecialTokens special_tokens_;
};

} // namespace kcpp::scripted
