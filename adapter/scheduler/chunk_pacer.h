#pragma once

#include <algorithm>

namespace kcpp {

// How many prompt tokens may go into one step.
struct ChunkLimits {
    int beside_replies; // which get one token a step
    int alone;          // a request that arrives meanwhile waits for the step's end
};

// Sizes chunks by the measured speed, so that a step is short on a slow CPU and full on a GPU.
class ChunkPacer {
  public:
    ChunkLimits limits(int batch_size) const {
        return {std::min(affordable(0.2, least_chunk), batch_size), std::min(affordable(1, 128), batch_size)};
    }

    void record(int batch_tokens, double seconds) {
        // A smaller step is bound by reading the weights, and says little about a token's cost.
        if (batch_tokens >= least_chunk) {
            const double latest = seconds / batch_tokens;
            seconds_per_token_ = seconds_per_token_ > 0 ? (seconds_per_token_ + latest) / 2 : latest;
        }
    }

  private:
    // A multiple of `unit`, and at least one.
    int affordable(double seconds, int unit) const {
        const double units = seconds_per_token_ > 0 ? seconds / seconds_per_token_ / unit : 1;
        return unit * static_cast<int>(std::clamp(units, 1.0, 1024.0));
    }

    static constexpr int least_chunk = 16;
    double seconds_per_token_ = 0;
};

} // namespace kcpp
