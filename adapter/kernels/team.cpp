#include "adapter/kernels/team.h"

#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace kcpp::kernels {
namespace {

// Some hundreds of microseconds. A thread that is later than this has probably lost its core.
constexpr int spins_before_sleep = 1 << 13;
constexpr int spins_before_doubt = 1 << 7;

void pause() {
#ifdef KCPP_X86_KERNELS
    __builtin_ia32_pause();
#endif
}

int current_core() {
#ifdef __linux__
    return sched_getcpu();
#else
    return -1;
#endif
}

} // namespace

void Team::reset(int threads) {
    if (claims_.size() < static_cast<size_t>(threads)) {
        claims_ = std::vector<Claims>(threads);
        cores_ = std::vector<Core>(threads);
    }
    for (Claims& claims : claims_) {
        claims.taken[0] = claims.taken[1] = 0;
    }
    for (Core& core : cores_) {
        core = -1;
    }
}

bool Member::shares_core(int core) const {
    for (int other = 0; other < count_ && core >= 0; ++other) {
        if (other != index_ && team_.cores_[other].load(std::memory_order_relaxed) == core) {
            return true;
        }
    }
    return false;
}

// OpenMP's barrier makes a system call every time, and a token passes hundreds of barriers.
void Member::wait() {
    if (count_ == 1) {
        return;
    }
    const int core = current_core();
    if (std::atomic<int>& noted = team_.cores_[index_]; noted.load(std::memory_order_relaxed) != core) {
        noted.store(core, std::memory_order_relaxed);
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
        // Two members may be given one core, and then spinning only holds up the other. Sleeping would hide that from
        // the system, which then has no reason to move one of them.
        if (spin % spins_before_doubt == spins_before_doubt - 1 && shares_core(core)) {
            std::this_thread::yield();
        }
        pause();
    }
    std::unique_lock lock(team_.mutex_);
    ++team_.sleepers_;
    team_.wake_.wait(lock, passed);
    --team_.sleepers_;
}

} // namespace kcpp::kernels
