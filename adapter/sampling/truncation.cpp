#include "adapter/sampling/truncation.h"

#include <cmath>
#include <numeric>

namespace kcpp {
namespace {

struct Ranked {
    Candidate place; // with the score to rank by in place of the logit
    float weight;
};

// The last of the shortest head that weighs `wanted` and holds `min_keep`. Halving the range in which it lies takes
// linear time, where a sort would not.
Candidate end_of_head(std::vector<Ranked>& ranking, double wanted, int min_keep) {
    const auto before = [](const Ranked& left, const Ranked& right) { return likelier(left.place, right.place); };
    auto low = ranking.begin();
    auto high = ranking.end();
    double weight_before_low = 0;
    while (high - low > 1) {
        const auto middle = low + ((high - low) / 2);
        std::nth_element(low, middle, high, before);
        const double weight =
            std::accumulate(low, middle, weight_before_low, [](double sum, Ranked next) { return sum + next.weight; });
        if (weight >= wanted && middle - ranking.begin() >= min_keep) {
            high = middle;
        } else {
            low = middle;
            weight_before_low = weight;
        }
    }
    return low->place;
}

// Keeps the shortest head, by falling `score` of the logit, whose weights reach `wanted`.
template <typename Score>
void keep_head(Candidates& candidates, CandidateList list, Score score, double wanted, int min_keep) {
    // Weighed as the total behind `wanted` was, so that the two round alike.
    std::vector<float> weights;
    candidates.reset(list);
    fill_weights(candidates.logits(), candidates.max_logit(), weights);
    std::vector<Ranked> ranking(list.size());
    for (int index = 0; index < count(list); ++index) {
        ranking[index] = {{list[index].token, score(list[index].logit)}, weights[index]};
    }
    const Candidate last = end_of_head(ranking, wanted, min_keep);
    const auto is_past_last = [&](Candidate next) { return likelier(last, {next.token, score(next.logit)}); };
    list.erase(std::remove_if(list.begin(), list.end(), is_past_last), list.end());
    candidates.reset(list);
}

} // namespace

void keep_top_k(Candidates& candidates, int top_k, int min_keep) {
    if (top_k >= 1) {
        candidates.keep_best(std::max(top_k, min_keep));
    }
}

void keep_top_a(Candidates& candidates, float top_a, int min_keep) {
    if (top_a > 0) {
        const float max = candidates.max_logit();
        candidates.keep_from(max + std::log(top_a / total_weight(candidates.logits(), max)), min_keep);
    }
}

void keep_top_p_and_min_p(Candidates& candidates, float top_p, float min_p, int min_keep) {
    if (top_p >= 1) {
        if (min_p > 0) {
            candidates.keep_from(candidates.max_logit() + std::log(min_p), min_keep);
        }
        return;
    }
    // Both keep a head, so the cheap cut may come first, provided that top-p counts against the total from before it.
    const float max = candidates.max_logit();
    const double total = total_weight(candidates.logits(), max);
    // Even all the tokens below this weight together would fit in the tail that top-p drops.
    const double negligible = (1.0 - top_p) * total / count(candidates.logits());
    candidates.keep_from(max + std::log(std::max<double>(min_p, negligible)), min_keep);
    keep_head(candidates, candidates.all(), [](float logit) { return logit; }, top_p * total, min_keep);
}

void keep_tail_free(Candidates& candidates, float tfs, int min_keep) {
    if (tfs >= 1) {
        return;
    }
    // A tail's second differences add up to at most twice its first weight, so one this far down need not be sorted.
    constexpr double negligible_gap = 16;
    const CandidateList sorted = candidates.best(count(candidates.from(candidates.max_logit() - negligible_gap)) + 2);
    std::vector<double> weights;
    weights.reserve(sorted.size());
    for (const Candidate& candidate : sorted) {
        weights.push_back(std::exp(double{candidate.logit} - sorted.front().logit));
    }
    std::vector<double> running_sums;
    double total = 0;
    for (int rank = 0; rank + 2 < count(sorted); ++rank) {
        total += std::abs(weights[rank] - (2 * weights[rank + 1]) + weights[rank + 2]);
        running_sums.push_back(total);
    }
    for (int kept = 1; kept < count(running_sums); ++kept) {
        if (running_sums[kept] > tfs * total) {
            candidates.keep_best(std::max(kept, min_keep));
            return;
        }
    }
}

void keep_typical(Candidates& candidates, float typical, int min_keep) {
    if (typical >= 1) {
        return;
    }
    CandidateList list = candidates.all();
    const float max = candidates.max_logit();
    const double total = total_weight(candidates.logits(), max);
    // How far below the best logit a token stands whose surprise equals the entropy.
    const auto typical_gap = static_cast<float>(entropy_of(list) - std::log(total));
    const auto closeness = [=](float logit) { return -std::abs(max - logit - typical_gap); };
    keep_head(candidates, std::move(list), closeness, std::nextafter(typical * total, total), min_keep);
}

void keep_n_sigma(Candidates& candidates, float nsigma, int min_keep) {
    if (nsigma <= 0) {
        return;
    }
    const CandidateList list = candidates.best_unsorted(statistics_size);
    double sum = 0;
    for (const Candidate& candidate : list) {
        sum += candidate.logit;
    }
    const double mean = sum / count(list);
    double squares = 0;
    for (const Candidate& candidate : list) {
        squares += (candidate.logit - mean) * (candidate.logit - mean);
    }
    candidates.keep_from(candidates.max_logit() - (nsigma * std::sqrt(squares / count(list))), min_keep);
}

void exclude_top_choices(Candidates& candidates, float threshold, int min_keep) {
    if (threshold > 0.5F) {
        return;
    }
    const CandidateList top = candidates.from(candidates.log_normaliser() + std::log(std::max(threshold, 0.0F)));
    const auto is_left = [](float logit) { return logit != dropped; };
    const auto left = std::count_if(candidates.logits().begin(), candidates.logits().end(), is_left);
    if (count(top) < 2 || left - count(top) + 1 < min_keep) {
        return;
    }
    const Token spared = std::max_element(top.begin(), top.end(), likelier)->token;
    for (const Candidate& candidate : top) {
        if (candidate.token != spared) {
            candidates.drop(candidate.token);
        }
    }
}

} // namespace kcpp
