// What a step of so many rows costs on this machine, learnt from the steps that are made anyway.
#pragma once

#include <array>

namespace kcpp {

struct StepShape {
    int rows = 1;
    bool uneven = false;   // its sequences have different numbers of rows, which can take more passes
    bool reshaped = false; // unlike the step before, so that its graph is built anew
};

// A machine's speed drifts, and so does a step's cost as the text grows, by more than the differences that matter. So
// a Kalman filter keeps the logarithm of the cost as a level that moves fast, plus slow terms for a step's shape.
class StepCosts {
  public:
    StepCosts();

    bool is_measured() const { return is_measured_; }
    // A shape that has not been seen for long is given the benefit of the doubt, so that it gets tried again.
    double seconds(const StepShape& shape) const;
    void note(const StepShape& shape, double seconds);
    // The next steps are of other texts, and may all cost more or less.
    void doubt_level();

  private:
    static constexpr int doublings = 9;
    // The level, then what each doubling of the rows adds, then the two flags.
    static constexpr int terms = doublings + 3;
    using Terms = std::array<double, terms>;

    static Terms weights_of(const StepShape& shape);

    Terms mean_;
    std::array<Terms, terms> covariance_{};
    bool is_measured_ = false;
};

// A running mean of a cost, which starts at 0 and which one stall moves little.
double blend_cost(double estimate, double seconds);

} // namespace kcpp
