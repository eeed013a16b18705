#pragma once

#include <atomic>
#include <string>

namespace kcpp {

// Lets models, in one process or in several, compute one at a time. A team of threads waits for its slowest member
// hundreds of times a step, so two teams on the same cores lose far more than half of their speed.
//
// It is a lock on a file, which the system frees if its holder dies. Whoever waits for that holds a second one, so
// that a holder cannot let go and take it straight back. Used by one thread only, as with std::scoped_lock.
class CoreTurns {
  public:
    CoreTurns() = default;
    ~CoreTurns() { leave(); }
    CoreTurns(const CoreTurns&) = delete;
    CoreTurns& operator=(const CoreTurns&) = delete;

    // With all others that have joined this folder. Until then, it is always our turn. Throws InvalidArgument.
    void join(const std::string& folder);

    void lock() const;
    void unlock() const;
    bool is_awaited() const;
    bool is_waiting() const { return is_waiting_; } // any thread may ask

  private:
    void leave();

    int turn_ = -1;
    int queue_ = -1;
    mutable std::atomic<bool> is_waiting_{false};
};

} // namespace kcpp
