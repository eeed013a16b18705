// Bounds the work of llama.cpp's Jinja runtime, which has no limit of its own and cannot be cancelled.
#pragma once

#include <cstdint>

namespace kcpp {

// Holds for the templates that this thread runs while it lives. One inside another shares the outer one's time.
class TemplateBudget {
  public:
    TemplateBudget(int seconds, int64_t most_repeats);
    ~TemplateBudget();
    TemplateBudget(const TemplateBudget&) = delete;
    TemplateBudget& operator=(const TemplateBudget&) = delete;

    // From then on every step of a template throws, since llama.cpp ignores the errors of its own trials.
    bool is_spent() const { return in_force_->is_spent_; }

    // The runtime calls these: before each statement, and before it makes a range or repeats a string.
    static void step();
    static void repeat(double count);

  private:
    TemplateBudget* in_force_;
    double deadline_;
    int64_t most_repeats_;
    uint64_t steps_ = 0;
    bool is_spent_ = false;
};

} // namespace kcpp
