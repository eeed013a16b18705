#pragma once

#include <algorithm>

namespace kcpp {

// Says how many prompt tokens may share a step with running replies. Those get one token a step, so the chunk is
// sized by the measured speed to keep a step short, on a slow CPU as on a GPU.
class ChunkPacer {
  public:
    int chunk(int batch_size) const {
        const double affordable = seconds_per_token_ > 0 ? step_seconds / seconds_per_token_ : unit;
        const int units = static_cast<int>(std::min<double>(affordable, batch_size)) / unit;
        return std::min(std::max(units, 1) * unit, batch_size);
    }

    void record(int batch_tokens, double seconds) {
        // A smaller step is bound by reading the weights, and says little about a token's cost.
        if (batch_tokens >= unit) {
            const double latest = seconds / batch_tokens;
            seconds_per_token_ = seconds_per_token_ > 0 ? (seconds_per_token_ + latest) / 2 : latest;
        }
    }

  private:
    static constexpr double step_seconds = 0.2;
    static constexpr int unit = 16;
    double seconds_per_token_ = 0;
};

} // namespace kcpp
