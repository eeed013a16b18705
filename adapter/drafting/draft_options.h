#pragma once

#include <optional>

namespace kcpp {

constexpr int usual_longest_draft = 32;
constexpr int longest_draft_allowed = 63; // with the token before it, as many rows of logits as every step has

struct DraftOptions {
    // As shares of a step of one row.
    struct FixedCosts {
        double row = 0;
        double drafter = 0;
    };

    int longest = usual_longest_draft;     // 0: none
    std::optional<FixedCosts> fixed_costs; // in place of measured ones, for tests
};

} // namespace kcpp
