#include "adapter/drafting/forced_text.h"

namespace kcpp {
namespace {

// Forced text allows its own starts, and tokens that run past its end. More than this is a free choice.
constexpr int most_tokens = 256;

Tokens members_of(const TokenMask& mask) {
    Tokens tokens;
    for (int word = 0; word < count(mask.words()); ++word) {
        Token token = 64 * word;
        for (uint64_t bits = mask.words()[word]; bits != 0; bits >>= 1U, ++token) {
            if ((bits & 1U) != 0) {
                tokens.push_back(token);
            }
        }
    }
    return tokens;
}

} // namespace

Guess guess_forced_text(const TokenMask& allowed, const Vocabulary& vocabulary) {
    if (allowed.size() == 0 || allowed.size() > most_tokens) {
        return {};
    }
    Tokens tokens = members_of(allowed);
    std::sort(tokens.begin(), tokens.end(),
              [&](Token left, Token right) { return vocabulary.spelling(left) < vocabulary.spelling(right); });
    // In that order, each starts with the one before until the text has a choice.
    size_t forced = std::string_view::npos;
    for (size_t index = 1; index < tokens.size(); ++index) {
        const std::string_view before = vocabulary.spelling(tokens[index - 1]);
        const std::string_view text = vocabulary.spelling(tokens[index]);
        const auto differing = std::mismatch(before.begin(), before.end(), text.begin(), text.end()).first;
        forced = differing == before.end() ? forced : std::min<size_t>(forced, differing - before.begin());
    }
    const auto longest = std::find_if(tokens.rbegin(), tokens.rend(),
                                      [&](Token token) { return vocabulary.spelling(token).size() <= forced; });
    if (longest == tokens.rend()) {
        return {};
    }
    if (tokens.size() == 1) {
        return {*longest, Source::grammar, 0, 0.99};
    }
    const bool ends_within_a_token = forced != std::string_view::npos;
    return ends_within_a_token ? Guess{*longest, Source::grammar, 1, 0.55} : Guess{*longest, Source::grammar, 2, 0.75};
}

} // namespace kcpp
