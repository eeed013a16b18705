#pragma once

#include "adapter/basics.h"
#include "adapter/scheduler/event.h"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

namespace kcpp {

enum class WaitResult : uint8_t { taken, declined, timed_out, closed };

// Carries events from the scheduler to one reader. Waking that reader costs the model a core for a moment, so
// events come in rounds, at least `gathering` apart unless one is urgent. A request's unread events are merged.
class EventQueue {
  public:
    explicit EventQueue(Clock::duration gathering) : gathering_(gathering) {}

    void push(Event event);
    // What is queued can still be read.
    void close();

    // Offers the oldest event to `take`, and leaves it queued if that returns false.
    WaitResult wait(std::optional<Clock::duration> timeout, const std::function<bool(const Event&)>& take);

  private:
    Clock::duration gathering_;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<Event> events_;
    Clock::time_point next_round_;
    bool round_open_ = false;
    bool closed_ = false;
};

} // namespace kcpp
