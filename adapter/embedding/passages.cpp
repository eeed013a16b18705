#include "adapter/embedding/passages.h"

#include "adapter/text/utf8.h"

#include <common.h>

namespace kcpp {
namespace {

constexpr std::string_view query_mark = "{query}";
constexpr std::string_view document_mark = "{document}";

Tokens tokenize(const llama_vocab* vocabulary, const std::string& text, bool framed) {
    return common_tokenize(vocabulary, repair_utf8(text), framed, /*parse_special=*/true);
}

std::string filled(std::string text, const std::string& query) {
    string_replace_all(text, std::string(query_mark), query);
    return text;
}

} // namespace

PassageMaker::PassageMaker(const llama_model& model, int limit)
    : vocabulary_(llama_model_get_vocab(&model)), pair_template_(llama_model_chat_template(&model, "rerank")),
      limit_(limit) {}

bool PassageMaker::closes(Token token) const {
    return token == llama_vocab_sep(vocabulary_) || token == llama_vocab_eos(vocabulary_);
}

Passage PassageMaker::fitted(Tokens tokens, int closing) const {
    const int excess = std::max(count(tokens) - limit_, 0);
    const auto end = tokens.end() - std::min(closing, limit_ / 2);
    tokens.erase(end - excess, end);
    return {std::move(tokens), to_the_end, excess};
}

Passage PassageMaker::from_text(const std::string& text) const {
    Tokens tokens = tokenize(vocabulary_, text, /*framed=*/true);
    const int closing = !tokens.empty() && closes(tokens.back()) ? 1 : 0;
    return fitted(std::move(tokens), closing);
}

Passage PassageMaker::from_tokens(Tokens tokens) const {
    const int size = llama_vocab_n_tokens(vocabulary_);
    for (const Token token : tokens) {
        if (token < 0 || token >= size) {
            throw InvalidArgument("input", "token id " + std::to_string(token) +
                                               " is outside this model's vocabulary, 0 to " + std::to_string(size - 1) +
                                               ". Send text, if the ids are another tokenizer's");
        }
    }
    const int closing = !tokens.empty() && closes(tokens.back()) ? 1 : 0;
    return fitted(std::move(tokens), closing);
}

Passage PassageMaker::from_template(const std::string& query, const std::string& document) const {
    const std::string form = pair_template_;
    const size_t place = std::min(form.find(document_mark), form.size());
    const auto length_of = [this](const std::string& text) {
        return count(tokenize(vocabulary_, text, /*framed=*/false));
    };
    // The longer of the two gives way first. The document loses the rest of the excess below.
    Tokens asked = tokenize(vocabulary_, query, /*framed=*/false);
    const int room = std::max(limit_ - length_of(form), 0);
    const int lost = count(asked) > room / 2 ? count(asked) - std::max(room / 2, room - length_of(document)) : 0;
    asked.resize(count(asked) - std::max(lost, 0));
    const std::string kept = lost > 0 ? common_detokenize(vocabulary_, asked) : query;

    const std::string ending = filled(form.substr(std::min(place + document_mark.size(), form.size())), kept);
    Tokens tokens = tokenize(vocabulary_, filled(form.substr(0, place), kept) + document + ending, /*framed=*/false);
    const int closing = std::min(length_of(ending), count(tokens));
    Passage passage = fitted(std::move(tokens), closing);
    passage.truncated += std::max(lost, 0);
    return passage;
}

Passage PassageMaker::from_pair(const std::string& query, const std::string& document) const {
    if (pair_template_ != nullptr) {
        return from_template(query, document);
    }
    const bool is_word_piece = llama_vocab_type(vocabulary_) == LLAMA_VOCAB_TYPE_WPM;
    const Token separator = llama_vocab_sep(vocabulary_);
    const Token end = is_word_piece || llama_vocab_eos(vocabulary_) < 0 ? separator : llama_vocab_eos(vocabulary_);
    const auto only_if = [](bool wanted, Token token) { return wanted && token >= 0 ? Tokens{token} : Tokens{}; };
    const Tokens opening = only_if(is_word_piece || llama_vocab_get_add_bos(vocabulary_), llama_vocab_bos(vocabulary_));
    const Tokens closing = only_if(is_word_piece || llama_vocab_get_add_eos(vocabulary_), end);
    const Tokens between = only_if(!is_word_piece && llama_vocab_get_add_sep(vocabulary_), separator);

    Tokens first = tokenize(vocabulary_, query, /*framed=*/false);
    Tokens second = tokenize(vocabulary_, document, /*framed=*/false);
    const int room = limit_ - count(opening) - (2 * count(closing)) - count(between);
    Passage passage;
    passage.truncated = std::max(count(first) + count(second) - room, 0);
    // The longer of the two gives way first, as in training.
    first.resize(std::min(count(first), std::max(room / 2, room - count(second))));
    second.resize(std::min(count(second), room - count(first)));

    for (const Tokens& part : {opening, first, closing, between, second, closing}) {
        passage.tokens.insert(passage.tokens.end(), part.begin(), part.end());
    }
    passage.second_from = count(passage.tokens) - count(second) - count(closing);
    return passage;
}

} // namespace kcpp
