#include "adapter/text/ban_list.h"

#include "adapter/text/ban_tokens.h"
#include "adapter/text/pattern_reader.h"

namespace kcpp {
namespace {

[[noreturn]] void refuse(size_t index, const std::string& problem) {
    throw InvalidArgument("banned_tokens", "entry " + std::to_string(index + 1) + ": " + problem);
}

void check_limit(size_t index, size_t amount, size_t limit, const char* subject, const char* unit) {
    if (amount > limit) {
        refuse(index, std::string(subject) + " may have at most " + std::to_string(limit) + " " + unit);
    }
}

void check_entries(const std::vector<Ban>& bans) {
    size_t bytes = 0;
    size_t pattern_bytes = 0;
    for (size_t index = 0; index < bans.size(); ++index) {
        const Ban& ban = bans[index];
        bytes += ban.text.size();
        pattern_bytes += ban.is_pattern ? ban.text.size() : 0;
        check_limit(index, index + 1, max_ban_entries, "a list", "entries");
        check_limit(index, ban.text.size(), max_ban_entry_bytes, "an entry", "bytes");
        check_limit(index, bytes, max_ban_list_bytes, "a list", "bytes");
        check_limit(index, pattern_bytes, max_ban_list_pattern_bytes, "a list's patterns", "bytes");
        const bool is_chance = ban.keep >= 0 && ban.keep <= 1;
        if (!is_chance) {
            refuse(index, "the chance to keep it must be from 0 to 1");
        }
    }
}

void check_encoding(size_t index, const Ban& ban, std::u32string_view decoded) {
    if (decoded.find(no_character) != std::u32string_view::npos) {
        const size_t position = decode_utf8(ban.text).find(no_character);
        refuse(index, "malformed UTF-8 at character " + std::to_string(position + 1));
    }
}

size_t total_bytes(const std::vector<Ban>& bans) {
    size_t bytes = 0;
    for (const Ban& ban : bans) {
        bytes += ban.text.size();
    }
    return bytes;
}

void report_endings(const PhraseAutomaton& automaton, PhraseAutomaton::State state, const std::vector<size_t>& offsets,
                    std::vector<BanMatch>& matches) {
    automaton.for_each_ending(
        state, [&](int ban, size_t length) { matches.push_back({ban, offsets[offsets.size() - length]}); });
}

} // namespace

BanList::BanList(std::vector<Ban> bans, const Vocabulary& vocabulary) : bans_(std::move(bans)) {
    check_entries(bans_);
    compile_patterns();
    compile_phrases();
    banned_tokens_ = find_banned_tokens(bans_, vocabulary);
}

void BanList::compile_patterns() {
    for (int index = 0; index < count(bans_); ++index) {
        const Ban& entry = bans_[index];
        if (!entry.is_pattern) {
            continue;
        }
        const std::u32string pattern = decode_utf8(entry.text);
        check_encoding(index, entry, pattern);
        try {
            patterns_.add(pattern, entry.whole_word, index);
        } catch (const PatternError& error) {
            refuse(index, error.what());
        }
        check_limit(index, patterns_.step_count(), max_ban_list_pattern_steps, "a list's patterns", "steps");
    }
}

void BanList::compile_phrases() {
    std::u32string folded;
    folded.reserve(total_bytes(bans_));
    std::vector<size_t> bounds = {0};
    for (const Ban& entry : bans_) {
        append_folded(entry.is_pattern ? std::string_view() : entry.text, folded);
        bounds.push_back(folded.size());
    }
    std::vector<Phrase> phrases;
    std::vector<Phrase> whole_words;
    for (int index = 0; index < count(bans_); ++index) {
        const Ban& entry = bans_[index];
        const auto text = std::u32string_view(folded).substr(bounds[index], bounds[index + 1] - bounds[index]);
        check_encoding(index, entry, text);
        if (!text.empty()) {
            (entry.whole_word ? whole_words : phrases).push_back({text, index, entry.keep});
        }
    }
    phrases_ = PhraseAutomaton(std::move(phrases), PhraseAutomaton::Anchor::anywhere);
    whole_words_ = PhraseAutomaton(std::move(whole_words), PhraseAutomaton::Anchor::word_starts);
}

size_t BanList::memory_size() const {
    return bans_.size() * sizeof(Ban) + total_bytes(bans_) + banned_tokens_.size() * sizeof(Token) +
           phrases_.memory_size() + whole_words_.memory_size() + patterns_.memory_size();
}

BanCursor BanList::start(std::string_view before) const {
    constexpr size_t max_character_bytes = 4;
    const std::u32string end = decode_utf8(before.substr(before.size() - std::min(before.size(), max_character_bytes)));
    BanCursor cursor;
    cursor.last_traits_ = traits_of(end.empty() ? no_character : end.back());
    return cursor;
}

void BanList::advance(BanCursor& cursor, std::string_view bytes, std::vector<BanMatch>& matches) const {
    cursor.decoder_.read(bytes, [&](char32_t character, size_t offset) {
        for (const char32_t part : fold(character == no_character ? replacement_character : character)) {
            read_folded(cursor, part, offset, matches);
        }
    });
    const size_t spanned = std::max(phrases_.length(cursor.phrase_state_), whole_words_.length(cursor.word_state_));
    cursor.offsets_.erase(cursor.offsets_.begin(), cursor.offsets_.end() - static_cast<ptrdiff_t>(spanned));
}

void BanList::read_folded(BanCursor& cursor, char32_t character, size_t offset, std::vector<BanMatch>& matches) const {
    const Gap gap{cursor.last_traits_, traits_of(character)};
    // A whole word waits for the character after it, unless its script makes the boundary certain.
    if (gap.may_end_word() && !is_unspaced(gap.before)) {
        report_endings(whole_words_, cursor.word_state_, cursor.offsets_, matches);
    }
    cursor.offsets_.push_back(offset);
    cursor.word_state_ = whole_words_.next(cursor.word_state_, character, gap.may_begin_word());
    if (is_unspaced(gap.after)) {
        report_endings(whole_words_, cursor.word_state_, cursor.offsets_, matches);
        cursor.word_state_ = whole_words_.without_finished(cursor.word_state_);
    }

    cursor.phrase_state_ = phrases_.next(cursor.phrase_state_, character, /*may_begin=*/true);
    report_endings(phrases_, cursor.phrase_state_, cursor.offsets_, matches);
    cursor.phrase_state_ = phrases_.without_finished(cursor.phrase_state_);

    patterns_.read(cursor.threads_, {character, gap, cursor.starts_line_, offset}, matches);
    cursor.last_traits_ = gap.after;
    cursor.starts_line_ = character == '\n';
}

void BanList::finish(const BanCursor& cursor, std::vector<BanMatch>& matches) const {
    BanCursor ended = cursor;
    read_folded(ended, no_character, ended.decoder_.decoded_length(), matches);
}

size_t BanList::undecided_from(const BanCursor& cursor) const {
    const size_t from = cursor.offsets_.empty() ? cursor.decoder_.decoded_length() : cursor.offsets_.front();
    return cursor.threads_.empty() ? from : std::min(from, cursor.threads_.front().begin);
}

} // namespace kcpp
