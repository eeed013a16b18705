#include "adapter/drafting/step_costs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kcpp {
namespace {

// Deviations, all of a logarithm, and so about a share of the cost.
constexpr double first_doubt = 0.15;
constexpr double level_doubt = 0.5;
constexpr double level_drift = 0.02; // in one step
constexpr double shape_drift = 0.004;
constexpr double noise = 0.08;

constexpr double longest_stall = 2.5; // in deviations; a longer one is another program's doing
constexpr double benefit_of_doubt = 0.3;
constexpr double steepest_doubling = 0.8;

constexpr double squared(double value) {
    return value * value;
}

} // namespace

// A few rows share one reading of the weights, and many cost each the same.
StepCosts::StepCosts() : mean_{0, 0.08, 0.12, 0.22, 0.42, 0.58, 0.65, 0.69, 0.69, 0.69, 0.15, 0.03} {
    for (int term = 1; term < terms; ++term) {
        covariance_[term][term] = squared(first_doubt);
    }
}

StepCosts::Terms StepCosts::weights_of(const StepShape& shape) {
    Terms weights{1};
    for (int doubling = 0; doubling < doublings; ++doubling) {
        const double beyond = std::max(std::log2(shape.rows) - doubling, 0.0);
        weights[1 + doubling] = doubling + 1 < doublings ? std::min(beyond, 1.0) : beyond;
    }
    weights[terms - 2] = shape.uneven ? 1 : 0;
    weights[terms - 1] = shape.reshaped ? 1 : 0;
    return weights;
}

double StepCosts::seconds(const StepShape& shape) const {
    const Terms weights = weights_of(shape);
    double logarithm = mean_[0];
    for (int term = 1; term < terms; ++term) {
        const double hopeful = mean_[term] - (benefit_of_doubt * std::sqrt(covariance_[term][term]));
        logarithm += weights[term] * std::max(term <= doublings ? std::min(hopeful, steepest_doubling) : hopeful, 0.0);
    }
    return std::exp(logarithm);
}

void StepCosts::note(const StepShape& shape, double seconds) {
    const Terms weights = weights_of(shape);
    const auto weigh = [&](const Terms& values) {
        return std::inner_product(values.begin(), values.end(), weights.begin(), 0.0);
    };
    const double surprise = std::log(std::max(seconds, 1e-9)) - weigh(mean_);
    if (!is_measured_) {
        is_measured_ = true;
        mean_[0] = surprise;
        doubt_level();
        return;
    }
    covariance_[0][0] += squared(level_drift);
    for (int term = 1; term < terms; ++term) {
        covariance_[term][term] += covariance_[term][term] < squared(first_doubt) ? squared(shape_drift) : 0;
    }
    Terms blame{};
    std::transform(covariance_.begin(), covariance_.end(), blame.begin(), weigh);
    const double variance = weigh(blame) + squared(noise);
    const double limit = longest_stall * std::sqrt(variance);
    for (int term = 0; term < terms; ++term) {
        mean_[term] += blame[term] * std::clamp(surprise, -limit, limit) / variance;
        for (int other = 0; other < terms; ++other) {
            covariance_[term][other] -= blame[term] * blame[other] / variance;
        }
    }
    if (std::abs(surprise) > limit) {
        covariance_[0][0] += squared(noise); // if it lasts, it is the level that has moved
    }
}

double blend_cost(double estimate, double seconds) {
    return estimate + (((estimate > 0 ? std::min(seconds, 3 * estimate) : seconds) - estimate) / 4);
}

void StepCosts::doubt_level() {
    covariance_[0][0] = std::min(covariance_[0][0] + squared(level_doubt), 4.0);
}

} // namespace kcpp
