// The tokens that can still be drawn, and the stages that narrow them. Every stage keeps at least one.
#pragma once

#include "adapter/basics.h"

#include <vector>

namespace kcpp {

struct Candidate {
    Token token;
    float logit;
};
using Candidates = std::vector<Candidate>;

// The k likeliest tokens, best first, or all of them in id order if k is below 1. Leaves out banned tokens, whose
// logit is minus infinity, and any that is not a number, so this stage alone can come back empty.
void select_top_k(const std::vector<float>& logits, int k, Candidates& candidates);

void keep_top_p(Candidates& candidates, float top_p);
void keep_min_p(Candidates& candidates, float min_p);

// Draws at a temperature above 0, given a uniform number in [0, 1).
Token draw(const Candidates& candidates, float temperature, double uniform);

} // namespace kcpp
