#include "budget.h"

#include <chrono>
#include <ctime>
#include <stdexcept>
#include <string>

namespace kcpp {
namespace {

constexpr uint64_t steps_between_checks = 64;
thread_local TemplateBudget* current = nullptr;

// The thread's own time where the system tells it, so that a busy machine refuses no more than an idle one.
double seconds_now() {
#ifdef _WIN32
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
#else
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
#endif
}

} // namespace

TemplateBudget::TemplateBudget(int seconds, int64_t most_repeats)
    : in_force_(current != nullptr ? current : this), deadline_(seconds_now() + seconds), most_repeats_(most_repeats) {
    current = in_force_;
}

TemplateBudget::~TemplateBudget() {
    if (current == this) {
        current = nullptr;
    }
}

void TemplateBudget::step() {
    TemplateBudget* budget = current;
    if (budget == nullptr) {
        return;
    }
    if (++budget->steps_ % steps_between_checks == 0) {
        budget->is_spent_ = seconds_now() > budget->deadline_;
    }
    if (budget->is_spent_) {
        throw std::runtime_error("its time is up");
    }
}

void TemplateBudget::repeat(double count) {
    if (current != nullptr && count > static_cast<double>(current->most_repeats_)) {
        throw std::runtime_error("a range or a repeated string may have at most " +
                                 std::to_string(current->most_repeats_) + " items");
    }
}

} // namespace kcpp
