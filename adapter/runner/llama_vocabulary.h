#pragma once

#include "adapter/runner/vocabulary.h"

#include <memory>

struct llama_model;
struct llama_vocab;

namespace kcpp {

class LlamaVocabulary final : public Vocabulary {
  public:
    explicit LlamaVocabulary(std::shared_ptr<llama_model> model);

    int size() const override;
    const SpecialTokens& special_tokens() const override { return special_tokens_; }
    bool is_special(Token token) const override;
    Tokens tokenize(std::string_view text) const override;
    Tokens tokenize_plain(std::string_view text) const override;
    std::string detokenize(const Tokens& tokens, bool render_special) const override;
    std::string_view spelling(Token token) const override { return spellings_[token]; }
    std::string_view piece(Token token) const override { return is_silent_[token] ? "" : spelling(token); }

  private:
    std::shared_ptr<llama_model> model_;
    const llama_vocab* vocab_;
    SpecialTokens special_tokens_;
    std::vector<std::string> spellings_;
    std::vector<bool> is_silent_;
};

} // namespace kcpp
