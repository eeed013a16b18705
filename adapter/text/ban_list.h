// Finds banned phrases and patterns in a reply as it grows. Both sides are compared folded (see unicode.h), and
// malformed bytes as the U+FFFD that the client would see. Offsets always count the reply's own bytes.
#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/text/ban.h"
#include "adapter/text/pattern_machine.h"
#include "adapter/text/phrase_automaton.h"

namespace kcpp {

// The limits on one pattern are in pattern_compiler.h and pattern_reader.h.
constexpr size_t max_ban_entries = 1'000'000;
constexpr size_t max_ban_entry_bytes = 16'384;
constexpr size_t max_ban_list_bytes = 16'000'000;
constexpr size_t max_ban_list_pattern_bytes = 250'000;
constexpr size_t max_ban_list_pattern_steps = 100'000;

// Where the matching of one reply stands. A value that is cheap to copy: the caller keeps one for each token, to
// rewind.
class BanCursor {
    friend class BanList;

    Utf8Decoder decoder_;
    Traits last_traits_ = 0;
    bool starts_line_ = true;
    PhraseAutomaton::State phrase_state_ = PhraseAutomaton::root;
    PhraseAutomaton::State word_state_ = PhraseAutomaton::root;
    std::vector<size_t> offsets_; // of the last folded characters, as many as the longer state spans
    PatternThreads threads_;
};

// Immutable once built, and safe to share between threads and requests.
class BanList {
  public:
    // Throws InvalidArgument("banned_tokens", "entry N: ... at character M"), where both count from 1. Empty phrases
    // are ignored. Of phrases that differ only in case or in `keep`, the strictest is the one that matches.
    BanList(std::vector<Ban> bans, const Vocabulary& vocabulary);

    const Ban& ban(int index) const { return bans_.at(index); }
    const std::vector<Ban>& bans() const { return bans_; }
    // Tokens that are never drawn: those that contain a hard, plain entry which is itself one token of under 12 bytes.
    // Such entries are still matched as phrases too.
    const Tokens& banned_tokens() const { return banned_tokens_; }
    // Roughly, in bytes.
    size_t memory_size() const;

    // `before` is the end of the prompt; it only says whether the reply starts inside a word.
    BanCursor start(std::string_view before) const;
    // Reads the reply's next bytes, which may split or break UTF-8 characters. Appends each match that they complete,
    // once, and goes on matching after it.
    void advance(BanCursor& cursor, std::string_view bytes, std::vector<BanMatch>& matches) const;
    // The further matches if the reply ended here: whole words, `\b` and `$` that waited for the next character. An
    // unfinished last character is left out, as it is from the reply.
    void finish(const BanCursor& cursor, std::vector<BanMatch>& matches) const;
    // The least offset at which a match could still turn out to begin; the reply's length if there is none. As late as
    // it can be, because the caller holds text back from here. An unfinished character is always undecided.
    size_t undecided_from(const BanCursor& cursor) const;

  private:
    void compile_phrases();
    void compile_patterns();
    void read_folded(BanCursor& cursor, char32_t character, size_t offset, std::vector<BanMatch>& matches) const;

    std::vector<Ban> bans_;
    Tokens banned_tokens_;
    PhraseAutomaton phrases_;
    PhraseAutomaton whole_words_;
    PatternMachine patterns_;
};

} // namespace kcpp
