#include "tests/native/scripted/script.h"

#include "adapter/media/cells.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <thread>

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

size_t length_of_reply(Tokens::const_iterator begin, Tokens::const_iterator end) {
    constexpr std::string_view reply_opening = "<|im_start|>assistant\n";
    const auto turn = find_last(begin, end, reply_opening);
    return end - (turn == end ? begin : turn + count(bytes().tokenize(reply_opening)));
}

size_t longest_start_at_end(const Tokens& script, Tokens::const_iterator begin, Tokens::const_iterator end) {
    auto start = end - std::min<std::ptrdiff_t>(count(script), end - begin);
    while (!std::equal(start, end, script.begin())) {
        ++start;
    }
    return end - start;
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
    if (close == context.end() || open == close || std::any_of(open, close, is_media)) {
        return babble(context, added_words);
    }
    const std::string text = bytes().detokenize({open + 2, close}, true);
    if (text == "!fail") {
        throw std::runtime_error("the script asked for a failure");
    }
    if (text == "!abort") {
        std::abort();
    }
    if (text == "!hang") {
        std::this_thread::sleep_for(std::chrono::hours(1));
    }
    for (const auto end = Clock::now() + std::chrono::hours(1); text == "!spin" && Clock::now() < end;) {
    }
    if (text == "!nan") {
        return std::vector<float>(vocabulary_size + added_words, NAN); // NOLINT(modernize-return-braced-init-list)
    }
    const bool suits_any_template = text.rfind('>', 0) == 0;
    const Tokens script = bytes().tokenize(text.substr(suits_any_template ? 1 : 0));
    const size_t said = suits_any_template ? longest_start_at_end(script, close + 2, context.end())
                                           : length_of_reply(close + 2, context.end());
    if (text == "!falter" && said == script.size()) {
        throw std::runtime_error("the script asked for a failure");
    }

    // The babble lies beneath, for when the scripted token is banned.
    std::vector<float> logits = babble(context, added_words);
    logits[said < script.size() ? script[said] : eos] = 60;
    return logits;
}

} // namespace kcpp::scripted
