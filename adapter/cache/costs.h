// What the ways of filling a sequence cost on this machine.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

namespace kcpp {

// In seconds. The values here are guesses, which stand until the first measurement.
struct Costs {
    double read_token = 1e-3; // as one of many in a step
    double step = 0.01;       // of few tokens
    double shift = 0.01;      // of any number of runs at once
    double copied_byte = 5e-10;
    double disk_byte = 1e-9;
};

// A wait that nobody minds. Approximate reuse must save more than this.
constexpr double cheap_seconds = 0.25;

class CostMeter {
  public:
    explicit CostMeter(const std::optional<Costs>& fixed) : costs_(fixed.value_or(Costs())), is_fixed_(fixed) {}

    const Costs& costs() const { return costs_; }

    void note_step(int tokens, double seconds, bool with_shift) {
        if (with_shift) {
            blend(costs_.shift, seconds - std::max(costs_.step, tokens * costs_.read_token));
        } else if (tokens < many_tokens) {
            blend(costs_.step, seconds);
        } else if (has_read_ || is_fixed_) {
            blend(costs_.read_token, seconds / tokens);
        } else {
            has_read_ = true;
            costs_.read_token = std::max(seconds / tokens, least_seconds);
        }
    }

    void note_transfer(size_t bytes, double seconds, bool from_disk) {
        if (bytes >= many_bytes) {
            blend(from_disk ? costs_.disk_byte : costs_.copied_byte, seconds / static_cast<double>(bytes));
        }
    }

  private:
    // One stall must not make a way look so slow that it is never taken, and so never measured, again.
    void blend(double& estimate, double sample) const {
        if (!is_fixed_) {
            estimate = (estimate + std::clamp(sample, least_seconds, 4 * estimate)) / 2;
        }
    }

    static constexpr int many_tokens = 16;
    static constexpr size_t many_bytes = size_t{1} << 20U;
    static constexpr double least_seconds = 1e-12;
    Costs costs_;
    bool is_fixed_;
    bool has_read_ = false;
};

} // namespace kcpp
