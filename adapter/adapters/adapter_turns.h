#pragma once

#include "adapter/scheduler/batching.h"

#include <deque>

namespace kcpp {

// Adapters apply to a whole step, so only requests with one set can share it. The sets take turns, in a ring.
class AdapterTurns {
  public:
    static constexpr int most_steps = 64;

    // Gives the set for the next step, and lets every request with another one rest. There must be a request.
    const AdapterSet& choose(std::vector<Running>& running);

  private:
    std::deque<uint64_t> ring_; // the first has its turn
    Clock::time_point turn_began_;
    int steps_ = 0;
};

} // namespace kcpp
