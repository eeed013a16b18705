#include "adapter/sampling/candidates.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kcpp {
namespace {

// Ties go to the lower id, so that the order does not depend on the sorting algorithm.
constexpr auto likelier = [](const Candidate& left, const Candidate& right) {
    return left.logit > right.logit || (left.logit == right.logit && left.token < right.token);
};

float max_logit(const Candidates& candidates) {
    return std::min_element(candidates.begin(), candidates.end(), likelier)->logit;
}

float weight(const Candidate& candidate, float max, float temperature) {
    return std::exp((candidate.logit - max) / temperature);
}

double total_weight(const Candidates& candidates, float max, float temperature) {
    double total = 0;
    for (const Candidate& candidate : candidates) {
        total += weight(candidate, max, temperature);
    }
    return total;
}

} // namespace

void select_top_k(const std::vector<float>& logits, int k, Candidates& candidates) {
    candidates.clear();
    const bool limited = k >= 1 && k < count(logits);
    // One pass: the bar rises each time 2k tokens have cleared it, and soon turns away nearly all the rest.
    float bar = -std::numeric_limits<float>::infinity();
    for (Token token = 0; token < count(logits); ++token) {
        if (logits[token] > bar) {
            candidates.push_back({token, std::min(logits[token], std::numeric_limits<float>::max())});
            if (limited && count(candidates) == 2 * k) {
                std::nth_element(candidates.begin(), candidates.begin() + k - 1, candidates.end(), likelier);
                candidates.resize(k);
                bar = candidates.back().logit;
            }
        }
    }
    if (limited) {
        std::sort(candidates.begin(), candidates.end(), likelier);
        candidates.resize(std::min(k, count(candidates)));
    }
}

void keep_top_p(Candidates& candidates, float top_p) {
    if (top_p >= 1) {
        return;
    }
    const float max = max_logit(candidates);
    const double wanted = top_p * total_weight(candidates, max, 1);
    double sum = 0;
    int sorted = 0;
    for (int index = 0; index < count(candidates); ++index) {
        // The head is usually short, so the candidates are sorted only as far as it reaches.
        if (index == sorted) {
            sorted = std::min(std::max(128, 8 * sorted), count(candidates));
            std::partial_sort(candidates.begin() + index, candidates.begin() + sorted, candidates.end(), likelier);
        }
        sum += weight(candidates[index], max, 1);
        if (sum >= wanted) {
            candidates.resize(index + 1);
            return;
        }
    }
}

void keep_min_p(Candidates& candidates, float min_p) {
    if (min_p <= 0) {
        return;
    }
    const float bar = max_logit(candidates) + std::log(std::min(min_p, 1.0F));
    const auto below_bar = [bar](const Candidate& candidate) { return candidate.logit < bar; };
    candidates.erase(std::remove_if(candidates.begin(), candidates.end(), below_bar), candidates.end());
}

Token draw(const Candidates& candidates, float temperature, double uniform) {
    const float max = max_logit(candidates);
    const double target = uniform * total_weight(candidates, max, temperature);
    double sum = 0;
    for (const Candidate& candidate : candidates) {
        sum += weight(candidate, max, temperature);
        if (sum > target) {
            return candidate.token;
        }
    }
    return candidates.back().token;
}

} // namespace kcpp
