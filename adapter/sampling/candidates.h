#pragma once

#include "adapter/sampling/logit_row.h"

#include <vector>

namespace kcpp {

struct Candidate {
    Token token;
    float logit;
};
using CandidateList = std::vector<Candidate>;

// Ties go to the lower id, so that no result depends on the sorting algorithm.
inline constexpr auto likelier = [](const Candidate& left, const Candidate& right) {
    return left.logit > right.logit || (left.logit == right.logit && left.token < right.token);
};

// KoboldCpp's stages never see more candidates than this. Those whose statistics would be swamped by a long tail take
// them over as many, so that a preset means the same here.
constexpr int statistics_size = 3000;

// The tokens that can still be drawn, in id order. They start as the model's whole row, in which a token's logit is
// found at once, and become a short list at the first cut. In either form a logit may be `dropped`.
class Candidates {
  public:
    void reset(const float* logits, int vocabulary_size);
    // `list` must be in id order.
    void reset(const CandidateList& list);

    // Indexed by token until the first cut.
    LogitRow& logits() { return logits_; }
    const LogitRow& logits() const { return logits_; }

    float logit_of(Token token) const;
    float max_logit() const { return max_of(logits_); }
    // Subtracted from a logit, this gives its log-probability.
    double log_normaliser() const;

    // These leave out what was dropped. The first two are in id order.
    CandidateList all() const { return from(std::numeric_limits<double>::lowest()); }
    CandidateList from(double bar) const;
    CandidateList best_unsorted(int k) const;
    CandidateList best(int k) const;

    void drop(Token token) {
        change(token, [](float) { return dropped; });
    }
    void keep_best(int k);
    // Keeps the logits that are at least `bar`, or the best `min_keep` if those are more.
    void keep_from(double bar, int min_keep);

    // Replaces a logit by `formula` of it. What was dropped stays so.
    template <typename Formula> void change(Token token, Formula formula) {
        const int index = index_of(token);
        if (index >= 0 && logits_[index] != dropped) {
            logits_[index] = formula(logits_[index]);
        }
    }
    template <typename Formula> void change_all(Formula formula) {
        for (float& logit : logits_) {
            logit = logit == dropped ? dropped : formula(logit);
        }
    }

    // Takes a uniform number in [0, 1).
    Token draw(double uniform);

  private:
    Token token_at(int index) const { return is_whole_row_ ? index : tokens_[index]; }
    int index_of(Token token) const { return is_whole_row_ ? token : search(token); }
    int search(Token token) const;

    bool is_whole_row_ = false;
    Tokens tokens_;
    LogitRow logits_;
    std::vector<float> weights_;
};

// In nats, of the list renormalised.
double entropy_of(const CandidateList& list);

} // namespace kcpp
