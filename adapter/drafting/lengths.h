// Decides how much of each draft is worth its rows.
#pragma once

#include "adapter/drafting/step_costs.h"

#include <functional>
#include <vector>

namespace kcpp {

// One request of the step.
struct Bid {
    std::vector<double> reach; // of each token of its draft, and so falling
    int lanes = 1;
    int unread = 1;
    double pace = 1; // tokens that it has lately written in the time of a step with no drafts
    // A recurrent state is copied before a draft, unless it can be rolled back. If any of the draft is wrong, the copy
    // is put back and the right part read again.
    bool is_recurrent = false;
    int rollback = 0;
    double copy_seconds = 0;
};

// Only after a step that llama.cpp makes in one pass: a later pass can move a sequence to where another's earlier
// states lie, and a rollback would then succeed with those.
bool can_roll_back(const StepShape& shape, int rows_each, int rollback);

StepShape shape_of(const std::vector<Bid>& bids, const std::vector<int>& lengths);

// The lengths that promise the most tokens for the time, where time is worth what it has lately brought. They take at
// most `spare_rows` together, and are all 0 unless that is clearly worse.
std::vector<int> choose_lengths(const std::vector<Bid>& bids, int spare_rows,
                                const std::function<double(const StepShape&)>& seconds_for);

} // namespace kcpp
