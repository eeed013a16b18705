// An Aho-Corasick automaton over folded characters.
#pragma once

#include "adapter/text/unicode.h"

#include <array>

namespace kcpp {

struct Phrase {
    std::u32string_view text; // folded, and not empty
    int ban;
    float keep;
};

class PhraseAutomaton {
  public:
    // The longest end of the text so far that a phrase starts with.
    using State = uint32_t;
    static constexpr State root = 0;

    // With `word_starts` even the fallbacks skip what begins inside a word, so no time goes on matches that do not
    // count, and no text is held for them.
    enum class Anchor : uint8_t { anywhere, word_starts };

    PhraseAutomaton() : PhraseAutomaton({}, Anchor::anywhere) {}
    // Of equal phrases only the strictest is kept, and of those the first.
    PhraseAutomaton(std::vector<Phrase> phrases, Anchor anchor);

    // `may_begin` says whether a phrase may begin with this character.
    State next(State state, char32_t character, bool may_begin) const;

    bool ends_phrase(State state) const { return nodes_[state].ending != no_ending; }
    // Calls `report(ban, length in characters)` for each phrase that ends here, longest first.
    template <typename Report> void for_each_ending(State state, Report report) const {
        for (uint32_t index = nodes_[state].ending; index != no_ending; index = endings_[index].shorter) {
            report(endings_[index].ban, endings_[index].length);
        }
    }

    // Gives up the ends of the text that no phrase goes on from.
    State without_finished(State state) const;
    // In characters.
    size_t length(State state) const;

    size_t memory_size() const;

  private:
    static constexpr uint32_t no_ending = UINT32_MAX;

    // Nodes are in order of length, then of text. So a node's children end where the next node's begin.
    struct Node {
        char32_t character;
        State first_child;
        State fallback;
        uint32_t ending; // the longest
    };

    struct Ending {
        int ban;
        uint32_t length;
        uint32_t shorter;
    };

    void add_node(State parent, const Phrase& phrase, size_t length, Anchor anchor);
    // `root` if there is none.
    State child(State state, char32_t character) const;

    std::vector<Node> nodes_; // and one more, to end the last node's children
    std::vector<Ending> endings_;
    std::vector<State> first_of_length_;
    // For the first nodes, where most fallbacks lead and the children are many.
    std::vector<std::array<State, ascii_end>> ascii_children_;
};

} // namespace kcpp
