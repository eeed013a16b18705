#include "adapter/kernels/team.h"

namespace kcpp::kernels {
namespace {

// Some hundreds of microseconds. A thread that is later than this has probably lost its core.
constexpr int spins_before_sleep = 1 << 13;

void pause() {
#ifdef KCPP_X86_KERNELS
    __builtin_ia32_pause();
#endif
}

} // namespace

void Team::reset(int threads) {
    if (claims_.size() < static_cast<size_t>(threads)) {
        claims_ = std::vector<Claims>(threads);
    }
    for (Claims& claims : claims_) {
        claims.taken[0] = claims.taken[1] = 0;
    }
}

// OpenMP's barrier makes a system call every time, and a token passes hundreds of barriers.
void Member::wait() {
    if (count_ == 1) {
        return;
    }
    const unsigned generation = team_.generation_;
    const auto passed = [&] { return team_.generation_ != generation; };
    if (++team_.arrived_ == count_) {
        team_.arrived_.store(0, std::memory_order_relaxed);
        ++team_.generation_;
        if (team_.sleepers_ > 0) {
            const std::scoped_lock lock(team_.mutex_);
            team_.wake_.notify_all();
        }
        return;
    }
    for (int spin = 0; spin < spins_before_sleep; ++spin) {
        if (passed()) {
            return;
        }
        pause();
    }
    std::unique_lock lock(team_.mutex_);
    ++team_.sleepers_;
    team_.wake_.wait(lock, passed);
    --team_.sleepers_;
}

} // namespace kcpp::kernels
