#include "tests/native/scripted/script.h"

#include "tests/native/scripted/scripted_vocabulary.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace kcpp::scripted {
namespace {

constexpr float unlikely = -40;

const Vocabulary& bytes() {
    static const ScriptedVocabulary vocabulary;
    return vocabulary;
}

Tokens::const_iterator find_last(Tokens::const_iterator begin, Tokens::const_iterator end, std::string_view text) {
    const Tokens tokens = bytes().tokenize(text);
    return std::find_end(begin, end, tokens.begin(), tokens.end());
}

std::vector<float> babble(const Tokens& context, int added_words) {
    uint64_t hash = 0xCBF29CE484222325U;
    const auto mix = [&hash](uint64_t value) {
        hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
        hash ^= hash >> 29U;
    };
    std::for_each(context.begin(), context.end(), mix);
    std::vector<float> logits(vocabulary_size, unlikely);
    for (const char letter : std::string_view("abcdefghijklmnopqrstuvwxyz")) {
        mix(letter);
        logits[letter] = static_cast<float>(hash % 4096) / 1024;
    }
    logits[' '] = context.back() == ' ' ? unlikely : 3.7F + (static_cast<float>(hash % 7) / 20);
    for (int word = 0; word < added_words; ++word) {
        mix(word);
        logits.push_back(10 + (static_cast<float>(hash % 4096) / 1024));
        logits[eos] = 11;
    }
    return logits;
}

} // namespace

std::vector<float> logits_after(const Tokens& context, int added_words) {
    const auto close = find_last(context.begin(), context.end(), "]]");
    const auto open = find_last(context.begin(), close, "[[");
    if (close == context.end() || open == close) {
        return babble(context, added_words);
    }
    const Tokens script(open + 2, close);
    const std::string text = bytes().detokenize(script, true);
    if (text == "!fail") {
        throw std::runtime_error("the script asked for a failure");
    }
    if (text == "!abort") {
        std::abort();
    }
    if (text == "!nan") {
        return std::vector<float>(vocabulary_size + added_words, NAN); // NOLINT(modernize-return-braced-init-list)
    }
    constexpr std::string_view reply_opening = "<|im_start|>assistant\n";
    const auto turn = find_last(close, context.end(), reply_opening);
    const auto reply = turn == context.end() ? close + 2 : turn + count(bytes().tokenize(reply_opening));
    const auto said = static_cast<size_t>(context.end() - reply);

    // The babble lies beneath, for when the scripted token is banned.
    std::vector<float> logits = babble(context, added_words);
    logits[said < script.size() ? script[said] : eos] = 60;
    return logits;
}

} // namespace kcpp::scripted
