#include "adapter/scheduler/event_queue.h"

#include <algorithm>

namespace kcpp {
namespace {

void append_deltas(std::vector<ToolCallDelta>& deltas, std::vector<ToolCallDelta> more) {
    for (ToolCallDelta& delta : more) {
        if (!deltas.empty() && deltas.back().index == delta.index) {
            deltas.back().arguments += delta.arguments;
        } else {
            deltas.push_back(std::move(delta));
        }
    }
}

} // namespace

void EventQueue::push(Event event) {
    std::unique_lock lock(mutex_);
    // Before the next round is due, the reader wakes by its own timer.
    round_open_ = round_open_ || event.urgent || Clock::now() >= next_round_;
    const auto latest = std::find_if(events_.rbegin(), events_.rend(),
                                     [&](const Event& queued) { return queued.request_id == event.request_id; });
    if (latest != events_.rend() && latest->kind == event.kind && event.kind != EventKind::finished) {
        latest->text += event.text;
        latest->reasoning += event.reasoning;
        append_deltas(latest->tool_calls, std::move(event.tool_calls));
        latest->scores.insert(latest->scores.end(), event.scores.begin(), event.scores.end());
        latest->tokens.insert(latest->tokens.end(), event.tokens.begin(), event.tokens.end());
        latest->usage = event.usage;
    } else {
        events_.push_back(std::move(event));
    }
    if (round_open_) {
        lock.unlock();
        wake_.notify_all();
    }
}

void EventQueue::close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    wake_.notify_all();
}

WaitResult EventQueue::wait(std::optional<Clock::duration> timeout, const std::function<bool(const Event&)>& take) {
    const auto deadline = timeout ? Clock::now() + *timeout : Clock::time_point::max();
    std::unique_lock lock(mutex_);
    while (true) {
        const auto now = Clock::now();
        if (!events_.empty() && (round_open_ || closed_ || now >= next_round_)) {
            break;
        }
        if (closed_) {
            return WaitResult::closed;
        }
        if (now >= deadline) {
            return WaitResult::timed_out;
        }
        const auto wake_at = now < next_round_ ? std::min(next_round_, deadline) : deadline;
        if (wake_at == Clock::time_point::max()) {
            wake_.wait(lock);
        } else {
            wake_.wait_until(lock, wake_at);
        }
    }
    if (!take(events_.front())) {
        return WaitResult::declined;
    }
    events_.pop_front();
    round_open_ = !events_.empty();
    next_round_ = Clock::now() + gathering_;
    return WaitResult::taken;
}

} // namespace kcpp
