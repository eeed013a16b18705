#include "adapter/runner/llama_vocabulary.h"

#include <common.h>
#include <llama.h>

#include <algorithm>

namespace kcpp {

LlamaVocabulary::LlamaVocabulary(std::shared_ptr<llama_model> model)
    : model_(std::move(model)), vocab_(llama_model_get_vocab(model_.get())) {
    // Some files name neither, as those of RWKV may. Its token 0 both starts and ends a text.
    special_tokens_.bos = std::max(llama_vocab_bos(vocab_), 0);
    special_tokens_.eos = std::max(llama_vocab_eos(vocab_), 0);
    special_tokens_.add_bos = llama_vocab_get_add_bos(vocab_);
    special_tokens_.infill_prefix = llama_vocab_fim_pre(vocab_);
    special_tokens_.infill_suffix = llama_vocab_fim_suf(vocab_);
    special_tokens_.infill_middle = llama_vocab_fim_mid(vocab_);
    special_tokens_.in_file = {
        {"bos", llama_vocab_bos(vocab_)},       {"eos", llama_vocab_eos(vocab_)},
        {"eot", llama_vocab_eot(vocab_)},       {"newline", llama_vocab_nl(vocab_)},
        {"separator", llama_vocab_sep(vocab_)}, {"padding", llama_vocab_pad(vocab_)},
        {"mask", llama_vocab_mask(vocab_)},
    };
    for (Token token = 0; token < llama_vocab_n_tokens(vocab_); ++token) {
        spellings_.push_back(common_token_to_piece(vocab_, token, /*special=*/true));
        is_silent_.push_back(common_token_to_piece(vocab_, token, /*special=*/false).empty());
        if (llama_vocab_is_eog(vocab_, token) || token == special_tokens_.eos) {
            special_tokens_.ends.push_back(token);
        }
    }
    int32_t suppressed_count = 0;
    const llama_token* suppressed = llama_vocab_get_suppress_tokens(vocab_, &suppressed_count);
    for (int index = 0; index < suppressed_count; ++index) {
        if (suppressed[index] >= 0 && suppressed[index] < llama_vocab_n_tokens(vocab_)) {
            special_tokens_.suppressed.push_back(suppressed[index]);
        }
    }
}

int LlamaVocabulary::size() const {
    return llama_vocab_n_tokens(vocab_);
}

bool LlamaVocabulary::is_special(Token token) const {
    return (llama_vocab_get_attr(vocab_, token) & (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_USER_DEFINED)) != 0;
}

Tokens LlamaVocabulary::tokenize(std::string_view text) const {
    return common_tokenize(vocab_, std::string(text), /*add_special=*/false, /*parse_special=*/true);
}

Tokens LlamaVocabulary::tokenize_plain(std::string_view text) const {
    return common_tokenize(vocab_, std::string(text), /*add_special=*/false, /*parse_special=*/false);
}

std::string LlamaVocabulary::detokenize(const Tokens& tokens, bool render_special) const {
    return common_detokenize(vocab_, tokens, render_special);
}

} // namespace kcpp
