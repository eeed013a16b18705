#include "adapter/sampling/candidates.h"

#include <cmath>
#include <numeric>

namespace kcpp {
namespace {

constexpr float lowest_logit = std::numeric_limits<float>::lowest();

// Leaves the least likely of the k at the back.
void cut_to_best(CandidateList& list, int k) {
    std::nth_element(list.begin(), list.begin() + k - 1, list.end(), likelier);
    list.resize(k);
}

} // namespace

void Candidates::reset(const float* logits, int vocabulary_size) {
    is_whole_row_ = true;
    copy_logits(logits, vocabulary_size, logits_);
}

void Candidates::reset(const CandidateList& list) {
    is_whole_row_ = false;
    tokens_.clear();
    logits_.clear();
    for (const Candidate& candidate : list) {
        tokens_.push_back(candidate.token);
        logits_.push_back(candidate.logit);
    }
}

int Candidates::search(Token token) const {
    const auto found = std::lower_bound(tokens_.begin(), tokens_.end(), token);
    return found != tokens_.end() && *found == token ? static_cast<int>(found - tokens_.begin()) : -1;
}

float Candidates::logit_of(Token token) const {
    const int index = index_of(token);
    return index >= 0 ? logits_[index] : dropped;
}

double Candidates::log_normaliser() const {
    const float max = max_logit();
    return max + std::log(total_weight(logits_, max));
}

CandidateList Candidates::from(double bar) const {
    CandidateList list;
    const auto finite_bar = static_cast<float>(std::clamp<double>(bar, lowest_logit, -lowest_logit));
    visit_from(logits_, finite_bar, [&](int index) { list.push_back({token_at(index), logits_[index]}); });
    return list;
}

CandidateList Candidates::best_unsorted(int k) const {
    CandidateList list;
    if (k < 1) {
        return list;
    }
    // One pass: the bar rises each time 2k tokens have cleared it, and soon turns away nearly all the rest.
    float bar = lowest_logit;
    visit_from(logits_, bar, [&](int index) {
        list.push_back({token_at(index), logits_[index]});
        if (count(list) / 2 == k) {
            cut_to_best(list, k);
            bar = std::nextafter(list.back().logit, -dropped);
        }
    });
    if (count(list) > k) {
        cut_to_best(list, k);
    }
    return list;
}

CandidateList Candidates::best(int k) const {
    CandidateList list = best_unsorted(k);
    std::sort(list.begin(), list.end(), likelier);
    return list;
}

void Candidates::keep_best(int k) {
    if (k >= count(logits_)) {
        return;
    }
    CandidateList list = best_unsorted(k);
    std::sort(list.begin(), list.end(), [](Candidate left, Candidate right) { return left.token < right.token; });
    reset(list);
}

void Candidates::keep_from(double bar, int min_keep) {
    const CandidateList list = from(bar);
    if (count(list) >= min_keep) {
        reset(list);
    } else {
        keep_best(min_keep);
    }
}

Token Candidates::draw(double uniform) {
    fill_weights(logits_, max_logit(), weights_);
    // Both sums run in the same order, so the second passes the target, and at a token that has weight.
    const double target = uniform * std::accumulate(weights_.begin(), weights_.end(), 0.0);
    int index = 0;
    double sum = weights_[0];
    while (sum <= target) {
        sum += weights_[++index];
    }
    return token_at(index);
}

double entropy_of(const CandidateList& list) {
    const float max = std::min_element(list.begin(), list.end(), likelier)->logit;
    double total = 0;
    double weighted_gaps = 0;
    for (const Candidate& candidate : list) {
        const float gap = max - candidate.logit;
        const double weight = std::exp(-gap);
        total += weight;
        weighted_gaps += weight * gap;
    }
    return std::log(total) + (weighted_gaps / total);
}

} // namespace kcpp
