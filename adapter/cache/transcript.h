// What is known of one cached text, wherever its state is kept.
#pragma once

#include "adapter/media/cells.h"

#include <algorithm>

namespace kcpp {

// About one reply: a retry replaces the old one, rather than push some other conversation out to keep both.
constexpr int disposable_tail = 256;

// Whose conversation a text is, and how a later prompt can be known to belong to it.
struct Identity {
    uint64_t owner = 0;    // approximate reuse stays among one owner's requests
    uint64_t lineage = 0;  // the same for all versions of a conversation, of which only the newest is stored
    int prompt_length = 0; // of the latest request; its reply follows
    int own_from = 0;      // what comes before may be a card or a document that other conversations have too
    uint64_t adapters = 0; // the key of the set that it was read with; no request with another can use any of it

    void note_removal(int begin, int length) {
        for (int* position : {&prompt_length, &own_from}) {
            *position -= std::clamp(*position - begin, 0, length);
        }
    }
};

struct Transcript {
    Tokens tokens;
    std::vector<int32_t> staleness; // for each token: how many before it have come or gone since it was read
    int exact = 0;                  // this many at the start are as a cold read would leave them
    int unsaved = 0;                // tokens read since it was last written to disk
    Identity identity;

    int length() const { return count(tokens); }

    void keep_first(int kept) {
        tokens.resize(kept);
        staleness.resize(kept);
        exact = std::min(exact, kept);
        unsaved = std::min(unsaved, kept);
    }

    void append_read(Token token) {
        exact += exact == length() ? 1 : 0;
        tokens.push_back(token);
        staleness.push_back(0);
        ++unsaved;
    }

    void append_from(const Transcript& other, int begin, int end) {
        tokens.insert(tokens.end(), other.tokens.begin() + begin, other.tokens.begin() + end);
        staleness.insert(staleness.end(), other.staleness.begin() + begin, other.staleness.begin() + end);
    }
};

// The order of eviction in every tier: what it takes to get a thing back, over how long it has lain unused.
inline double worth_keeping(double cost, double age) {
    return cost / (1 + age);
}

} // namespace kcpp
