#pragma once

#include <atomic>
#include <cstdint>

namespace kcpp {

// Counts small pieces of work, so that another thread can tell a slow model from one that hangs.
class Pulse {
  public:
    void beat() { beats_.fetch_add(1, std::memory_order_relaxed); }
    uint64_t beats() const { return beats_.load(std::memory_order_relaxed); }

  private:
    std::atomic<uint64_t> beats_{0};
};

} // namespace kcpp
