#include "adapter/text/ban_tokens.h"

#include "adapter/text/phrase_automaton.h"

#include <bitset>
#include <unordered_set>

namespace kcpp {
namespace {

constexpr size_t max_token_entry_bytes = 11;

using Texts = std::unordered_set<std::string_view>;

Texts short_hard_phrases(const std::vector<Ban>& bans) {
    Texts texts;
    for (const Ban& ban : bans) {
        const bool is_short = !ban.text.empty() && ban.text.size() <= max_token_entry_bytes;
        if (is_short && ban.keep == 0 && !ban.whole_word && !ban.is_pattern) {
            texts.insert(ban.text);
        }
    }
    return texts;
}

constexpr size_t outline_count = 1 << 14;

// Cheaper than a hash, and enough to rule out most of a vocabulary.
size_t outline(std::string_view text) {
    const auto byte = [&](size_t index) { return static_cast<size_t>(static_cast<unsigned char>(text[index])); };
    const size_t size = text.size();
    return size == 0 ? 0 : (((size * 31 + byte(0)) * 31 + byte(size / 2)) * 31 + byte(size - 1)) % outline_count;
}

// Looking the spellings up takes one pass, whereas tokenizing costs time for each entry and may add a space to it.
Texts those_that_spell_a_token(const Texts& texts, const Vocabulary& vocabulary) {
    std::bitset<outline_count> outlines;
    for (const std::string_view text : texts) {
        outlines.set(outline(text));
    }
    Texts found;
    const int size = texts.empty() ? 0 : vocabulary.size();
    for (Token token = 0; token < size; ++token) {
        const std::string_view spelling = vocabulary.spelling(token);
        if (outlines[outline(spelling)] && texts.count(spelling) > 0) {
            found.insert(spelling);
        }
    }
    return found;
}

PhraseAutomaton automaton_of(const Texts& texts) {
    std::vector<std::u32string> folded;
    folded.reserve(texts.size());
    std::vector<Phrase> phrases;
    for (const std::string_view text : texts) {
        append_folded(text, folded.emplace_back());
        phrases.push_back({folded.back(), count(phrases), 0});
    }
    return {std::move(phrases), PhraseAutomaton::Anchor::anywhere};
}

bool contains_phrase(std::u32string_view text, const PhraseAutomaton& automaton) {
    PhraseAutomaton::State state = PhraseAutomaton::root;
    for (const char32_t character : text) {
        state = automaton.next(state, character, /*may_begin=*/true);
        if (automaton.ends_phrase(state)) {
            return true;
        }
    }
    return false;
}

} // namespace

Tokens find_banned_tokens(const std::vector<Ban>& bans, const Vocabulary& vocabulary) {
    const Texts entries = those_that_spell_a_token(short_hard_phrases(bans), vocabulary);
    if (entries.empty()) {
        return {};
    }
    const PhraseAutomaton automaton = automaton_of(entries);
    Tokens banned;
    std::u32string folded;
    const int size = vocabulary.size();
    for (Token token = 0; token < size; ++token) {
        folded.clear();
        append_folded(vocabulary.piece(token), folded);
        if (folded.empty() ? entries.count(vocabulary.spelling(token)) > 0 : contains_phrase(folded, automaton)) {
            banned.push_back(token);
        }
    }
    return banned;
}

} // namespace kcpp
