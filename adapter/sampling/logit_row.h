// Passes over a row of logits as long as the vocabulary. They are written so that compilers vectorise them without
// fast-math; after a change, check that with bench/native/sampler_speed.cpp.
#pragma once

#include "adapter/sampling/token_mask.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace kcpp {

using LogitRow = std::vector<float>;

// The logit of a token that cannot be drawn.
constexpr float dropped = -std::numeric_limits<float>::infinity();

// Stages hold every other logit within this of 0, so that no setting can overflow into a ban or a NaN.
constexpr float logit_limit = 1e30F;

inline float bounded(double logit) {
    return static_cast<float>(std::clamp<double>(logit, -logit_limit, logit_limit));
}

// Copies a model's logits, dropping any that is not a number.
void copy_logits(const float* logits, int size, LogitRow& row);

// Moves each logit `scale` times as far from the negative prompt's. A token that either rules out stays as it is.
void apply_guidance(LogitRow& row, const float* negative_logits, float scale);

void drop_unless_allowed(LogitRow& row, const TokenMask& allowed);

float max_of(const LogitRow& row);

// A weight is exp(logit - max): 1 for the best token, and 0 for a dropped one.
double total_weight(const LogitRow& row, float max);
void fill_weights(const LogitRow& row, float max, std::vector<float>& weights);

// The first index from `start` whose logit is at least `bar`, or else the row's length.
int next_at_least(const LogitRow& row, int start, float bar);

// Calls visit(index) for each logit that is at least `bar`, in order. The visitor may raise the bar.
template <typename Visit> void visit_from(const LogitRow& row, const float& bar, Visit visit) {
    for (int index = next_at_least(row, 0, bar); index < count(row); index = next_at_least(row, index + 1, bar)) {
        visit(index);
    }
}

} // namespace kcpp
