// The part of Scheduler that lets waiting requests into the batch, and sends one back when room runs out.
#include "adapter/scheduler/scheduler.h"

namespace kcpp {
namespace {

// Cells that a request must be able to grow into when it joins, so that it is not paused again at once.
constexpr int headroom = 64;
// A shared start shorter than this is read again sooner than it is waited for, or saved.
constexpr int start_worth_sharing = 64;
// A checkpoint this near is as good as one at the very place.
constexpr int near_enough = 2 * checkpoint_margin;

int headroom_for(const Request& request) {
    return request.lanes() * std::clamp(request.reply().tokens_left() - 1, 0, headroom);
}

// Gives the length of the stop that serves, which is `length` or a little less.
int add_stop(Lane& lane, int length, Landmark landmark) {
    const auto near = lane.stops.lower_bound(length - near_enough);
    if (near == lane.stops.end() || near->first > length) {
        lane.stops[length] = landmark;
        return length;
    }
    near->second = std::max(near->second, landmark);
    return near->first;
}

} // namespace

void Scheduler::admit() {
    for (auto next = waiting_.begin(); next != waiting_.end() && count(running_) < parallel_requests_;) {
        const Request& request = **next;
        // A plan needs one idle sequence to take and one to leave alone.
        if (pool_.idle_sequences() <= request.lanes()) {
            return;
        }
        if (!running_.empty()) {
            const Smartcache::Forecast forecast = cache_.forecast(request.demand(main_lane));
            if (waits_for_shared_start(request, forecast.reused)) {
                ++next;
                continue;
            }
            // Nobody passes a request that waits for room, or a long prompt could wait for ever.
            if (!has_room_for(request, forecast)) {
                return;
            }
        }
        start(std::move(*next));
        next = waiting_.erase(next);
    }
}

bool Scheduler::has_room_for(const Request& request, const Smartcache::Forecast& forecast) const {
    int cells = pool_.busy_cells() - forecast.busy_cells + headroom_for(request);
    for (int lane = 0; lane < request.lanes(); ++lane) {
        cells += count(request.tokens(lane));
    }
    for (const Running& running : running_) {
        cells += running.unread(pool_) + headroom_for(*running.request);
    }
    return cells <= runner_.shape().cells;
}

// Whether a running request is about to read more of this one's start than the cache has now.
bool Scheduler::waits_for_shared_start(const Request& request, int reused) {
    for (Running& running : running_) {
        const Request& reader = *running.request;
        const int common = common_prefix_length(reader.as_given(), request.as_given());
        const int usable = std::min(common, request.demand(main_lane).reusable);
        // Replies to one prompt always share its reading, however short that is.
        const bool is_worth_it = common >= start_worth_sharing || common == request.prompt_length(main_lane);
        Lane& lane = running.lanes.front();
        const int held = pool_.length(lane.sequence);
        int fork_at = usable + count(reader.tokens(main_lane)) - reader.given_prompt_length() - reader.reply().length();
        if (reader.adapters().key() != request.adapters().key() || !is_worth_it || usable <= reused ||
            fork_at <= held) {
            continue;
        }
        if (kind_ != MemoryKind::rewindable) {
            fork_at = cache_.options().checkpoints > 0 ? add_stop(lane, fork_at, Landmark::fork) : 0;
        }
        if (fork_at > held) {
            return true;
        }
    }
    return false;
}

void Scheduler::start(std::shared_ptr<Request> request) {
    const auto started = Clock::now();
    Running& running = running_.emplace_back(Running{std::move(request), {}});
    Request& admitted = *running.request;
    try {
        // Attention sums in the order of the cells, so only an empty pool rounds the same way every time.
        while (admitted.wants_cold_start() && running_.size() == 1 && pool_.evict_one()) {
        }
        std::vector<Smartcache::Start> starts;
        for (int lane = 0; lane < admitted.lanes(); ++lane) {
            const int reply_length = count(admitted.tokens(lane)) - admitted.prompt_length(lane);
            Smartcache::Start& start = starts.emplace_back(cache_.acquire(admitted.demand(lane), reply_length));
            running.lanes.emplace_back().sequence = start.sequence;
            admitted.respell(lane, std::move(start.tokens));
            plan_checkpoints(running, lane, start.shared_with_others);
        }
        admitted.note_admitted(started, starts.front().reused, starts.front().approximate);
        if (admitted.reply().length() == 0) {
            emit_(admitted.progress_event());
        }
    } catch (const std::exception& error) {
        announce_end(admitted, {FinishReason::error, error.what()});
        release_lanes(running);
        running_.pop_back();
    }
}

void Scheduler::plan_checkpoints(Running& running, int lane, int shared_with_others) const {
    const CacheOptions& options = cache_.options();
    if (kind_ == MemoryKind::rewindable || options.checkpoints == 0) {
        return;
    }
    const Request& request = *running.request;
    const int prompt_length = request.prompt_length(lane);
    std::vector<int> starts = request.message_starts(lane);
    if (starts.empty()) {
        starts = guess_message_starts(request.tokens(lane), request.reply().rules().vocabulary);
    }
    Lane& planned = running.lanes[lane];
    planned.stops.clear();
    for (const int place : checkpoint_places(prompt_length, starts, options.checkpoints, options.checkpoint_interval)) {
        planned.stops.emplace(whole_after(request.tokens(lane), place),
                              planned.stops.empty() ? Landmark::prompt_end : Landmark::none);
    }
    for (const int fork : {request.text(lane).kept(), shared_with_others}) {
        if (fork >= start_worth_sharing && fork < prompt_length) {
            add_stop(planned, fork, Landmark::fork);
        }
    }
    // A reply that is read again has lost its own checkpoints, and a ban may soon send it back a little.
    if (const int near_end = count(request.tokens(lane)) - near_enough; near_end > prompt_length) {
        add_stop(planned, near_end, Landmark::none);
    }
}

// Its sequences stay in the cache and lose only as much of their ends as the others need.
void Scheduler::pause_youngest() {
    if (running_.size() == 1) {
        throw std::runtime_error("the model's memory has no room for even one request");
    }
    release_lanes(running_.back());
    waiting_.push_front(std::move(running_.back().request));
    running_.pop_back();
}

} // namespace kcpp
