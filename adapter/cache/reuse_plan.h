// Chooses what a request starts from. A pure function, so that it is tested without a model.
#pragma once

#include "adapter/cache/alignment.h"
#include "adapter/cache/costs.h"
#include "adapter/cache/transcript.h"

namespace kcpp {

struct Demand {
    const Tokens& tokens;
    int reusable = 0; // no token from here on may come from the cache
    uint64_t owner = 0;
    bool exact = false;
    const Vocabulary* spellings = nullptr; // if given, cached tokens may stand in for others that spell the same text
    int most_growth = 0;                   // how much longer that may make the prompt
    uint64_t adapters = 0;
};

// One cached conversation, in any tier.
struct Offer {
    const Transcript* transcript = nullptr;
    bool is_rewindable = true;    // it can be cut or shared at any token; otherwise:
    std::vector<int> checkpoints; // shared at these lengths, shortest first,
    int shortest_cut = 0;         // and cut to any length from this on
    bool can_shift = false;
    bool busy = false;
    int shared = 0;                        // tokens at its start that another sequence holds too
    double copy_seconds_per_token = 0;     // to end that sharing
    std::optional<double> restore_seconds; // for all of it, unless it is in the pool
};

struct Move {
    int from = 0; // in the source
    int to = 0;
    int length = 0;
    int changed = 0; // tokens that have come or gone before it
};

constexpr int no_offer = -1;

// Keep the source's first tokens, move runs of it into place, and read all else. Positions are those of the prompt
// as `respelt` gives it.
struct ReusePlan {
    int source = no_offer;
    int restore = 0;       // this many of its tokens must first come back from RAM or disk
    bool in_place = false; // the source itself is changed; otherwise another sequence shares it
    int keep = 0;
    std::vector<Move> moves;
    std::vector<Run> taken; // the kept and the moved, against the prompt as it came

    int reused = 0;      // of the prompt as it came
    int approximate = 0; // of those
    double seconds = 0;

    int shared_with_others = 0;  // the longest start that it has in common with another conversation
    uint64_t lineage = 0;        // of the conversation that this prompt replaces, or 0
    std::optional<int> own_from; // if it belongs to a cached conversation

    // The prompt, with the source's tokens for the text that is taken from it.
    Tokens respelt(const Tokens& prompt, const Tokens& cached) const;
};

// No token is moved whose staleness would pass `most_staleness`.
ReusePlan plan_reuse(const Demand& demand, std::vector<Offer> offers, const Costs& costs, int most_staleness);

} // namespace kcpp
