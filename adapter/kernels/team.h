// The threads that compute one graph: how they wait for each other, and how they share out work.
#pragma once

#include "adapter/kernels/routines.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace kcpp::kernels {

// Memory for one step, handed out in whole cache lines. With no memory, it only counts.
class Scratch {
  public:
    explicit Scratch(uint8_t* memory = nullptr) : memory_(memory) {}

    template <typename Value> Value* take(int64_t count) {
        void* taken = memory_ != nullptr ? memory_ + used_ : nullptr;
        used_ += round_up(count * static_cast<int64_t>(sizeof(Value)), cache_line);
        return static_cast<Value*>(taken);
    }
    int64_t used() const { return used_; }

  private:
    uint8_t* memory_;
    int64_t used_ = 0;
};

class Team {
  public:
    // Before each graph, while no thread runs.
    void reset(int threads);

  private:
    friend class Member;

    // How much of a thread's share is taken. Rounds use the two in turn, so that the idle one can be cleared.
    struct alignas(cache_line) Claims {
        std::atomic<int64_t> taken[2] = {0, 0};
    };

    // Where a thread last waited. It seldom changes, so the others read it from their own caches.
    using Core = std::atomic<int>;

    alignas(cache_line) std::atomic<int> arrived_{0};
    alignas(cache_line) std::atomic<unsigned> generation_{0};
    std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable wake_;
    std::vector<Claims> claims_;
    std::vector<Core> cores_;
};

class Member {
  public:
    Member(Team& team, int index, int count) : team_(team), index_(index), count_(count) {}

    int index() const { return index_; }
    int count() const { return count_; }

    // Returns when every member has called it.
    void wait();

    // An even share, for work of even cost.
    Range part_of(int64_t items) const { return part(items, index_); }

    // Every member calls this, with a `wait` before the next time. Each works through its own part in order, which
    // keeps its reads sequential, and then helps the others.
    template <typename Work> void share(int64_t items, Work work) {
        round_ ^= 1;
        team_.claims_[index_].taken[round_ ^ 1].store(0, std::memory_order_relaxed);
        for (int step = 0; step < count_; ++step) {
            const int owner = (index_ + step) % count_;
            const Range range = part(items, owner);
            std::atomic<int64_t>& taken = team_.claims_[owner].taken[round_];
            while (range.begin + taken.load(std::memory_order_relaxed) < range.end) {
                const int64_t item = range.begin + taken.fetch_add(1, std::memory_order_relaxed);
                if (item < range.end) {
                    work(item);
                }
            }
        }
    }

  private:
    bool shares_core(int core) const;
    Range part(int64_t items, int owner) const { return {items * owner / count_, items * (owner + 1) / count_}; }

    Team& team_;
    int index_;
    int count_;
    int round_ = 0;
};

} // namespace kcpp::kernels
