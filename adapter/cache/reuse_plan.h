// Chooses where a new request starts from. A pure function, so that it is tested without a model.
#pragma once

#include "adapter/runner/runner.h"

#include <vector>

namespace kcpp {

// What one sequence has to offer a given prompt.
struct Offer {
    int length = 0;   // tokens that the sequence holds
    int in_place = 0; // tokens of the prompt that it can be cut back to
    int by_fork = 0;  // tokens of the prompt that it can share with another sequence
    bool busy = false;
    uint64_t last_used = 0;
};

// `target` comes to hold the first `keep` tokens of `source`, and nothing else. The two may be the same.
struct ReusePlan {
    SequenceId source = no_sequence;
    SequenceId target = no_sequence;
    int keep = 0;
};

// `offers` is indexed by sequence id, and at least two of them must be idle.
ReusePlan plan_reuse(const std::vector<Offer>& offers);

} // namespace kcpp
