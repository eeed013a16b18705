#include "adapter/scheduler/scheduler.h"

#include "adapter/runner/capacity.h"

#include <algorithm>

namespace kcpp {
namespace {

// Cells that a request must be able to grow into when it joins, so that it is not paused again at once.
constexpr int headroom = 64;
// A shared prefix shorter than this is read again sooner than it is waited for.
constexpr int prefix_worth_waiting_for = 64;
constexpr int checkpoint_interval = 128;
// Bans go back often and never far, and each time the model replays from the last checkpoint.
constexpr int checkpoint_interval_with_bans = 16;

int headroom_for(const Request& request) {
    return request.lanes() * std::clamp(request.reply().tokens_left() - 1, 0, headroom);
}

} // namespace

Scheduler::Scheduler(const Model& model, size_t checkpoint_budget_bytes, std::function<void(Event)> emit)
    : runner_(*model.runner), kind_(runner_.shape().kind), parallel_requests_(model.facts.parallel_requests),
      emit_(std::move(emit)), pool_(runner_, runner_.shape().sequences - reserved_sequences, checkpoint_budget_bytes),
      sampler_(*model.vocabulary) {}

void Scheduler::warm_up() {
    if (runner_.decode({{0, 0, 0, false}, {0, 1, 0, true}}, nullptr) != DecodeResult::done) {
        throw std::runtime_error("the model's memory has no room for a first step");
    }
    runner_.remove(0, 0, to_the_end);
}

void Scheduler::step() {
    finish_cancelled();
    admit();
    if (!running_.empty() && compute()) {
        for (Running& running : running_) {
            try {
                advance(running);
            } catch (const std::exception& error) {
                finish(running, {FinishReason::error, error.what()});
            }
        }
    }
    forget_finished();
}

void Scheduler::rewind(Request& request, int reply_length) {
    request.rewind(reply_length);
    for (const Running& running : running_) {
        if (running.request.get() == &request) {
            cut_to_kept_tokens(running);
        }
    }
}

void Scheduler::finish_cancelled() {
    for (Running& running : running_) {
        if (running.request->cancelled()) {
            finish(running, {FinishReason::cancelled, ""});
        }
    }
    forget_finished();
    for (auto request = waiting_.begin(); request != waiting_.end();) {
        if ((*request)->cancelled()) {
            announce_end(**request, {FinishReason::cancelled, ""});
            request = waiting_.erase(request);
        } else {
            ++request;
        }
    }
}

void Scheduler::admit() {
    for (auto next = waiting_.begin(); next != waiting_.end() && count(running_) < parallel_requests_;) {
        const Request& request = **next;
        // A plan needs one idle sequence to take and one to leave alone.
        if (pool_.idle_sequences() <= request.lanes()) {
            return;
        }
        const ReusePlan plan = plan_for(request, main_lane);
        if (will_soon_reuse_more(request, plan)) {
            ++next;
            continue;
        }
        // Nobody passes a request that waits for room, or a long prompt could wait for ever.
        if (!has_room_for(request, plan)) {
            return;
        }
        start(std::move(*next));
        next = waiting_.erase(next);
    }
}

void Scheduler::start(std::shared_ptr<Request> request) {
    // Attention sums in the order of the cells, so only an empty pool rounds the same way every time.
    while (request->wants_cold_start() && running_.empty() && pool_.evict_one()) {
    }
    std::vector<Lane> lanes;
    for (int lane = 0; lane < request->lanes(); ++lane) {
        const ReusePlan plan = plan_for(*request, lane);
        pool_.acquire(plan);
        lanes.push_back({plan.target});
    }
    request->note_admitted(pool_.length(lanes.front().sequence));
    if (request->reply().length() == 0) {
        emit_(request->progress_event());
    }
    running_.push_back({std::move(request), std::move(lanes)});
}

ReusePlan Scheduler::plan_for(const Request& request, int lane) const {
    return pool_.plan(request.tokens(lane), request.reusable_length(lane));
}

bool Scheduler::has_room_for(const Request& request, const ReusePlan& plan) const {
    int cells = pool_.busy_cells() - pool_.busy_cells_kept_by(plan) + headroom_for(request);
    for (int lane = 0; lane < request.lanes(); ++lane) {
        cells += count(request.tokens(lane));
    }
    for (const Running& running : running_) {
        cells += running.unread(pool_) + headroom_for(*running.request);
    }
    return running_.empty() || cells <= runner_.shape().cells;
}

bool Scheduler::will_soon_reuse_more(const Request& request, const ReusePlan& plan) const {
    return std::any_of(running_.begin(), running_.end(), [&](const Running& running) {
        const int common = common_prefix_length(running.request->tokens(main_lane), request.tokens(main_lane));
        const int usable = std::min(common, request.reusable_length(main_lane));
        const int fork_at =
            kind_ == MemoryKind::rewindable ? usable : checkpoint_position(*running.request, main_lane, kind_);
        // Replies to one prompt always share its reading, however short that is.
        const bool is_worth_it = common >= prefix_worth_waiting_for || common == request.prompt_length(main_lane);
        return is_worth_it && fork_at <= usable && fork_at > plan.keep &&
               fork_at > pool_.length(running.lanes.front().sequence);
    });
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

// True if the batch is now in the model's memory.
bool Scheduler::compute() {
    try {
        while (true) {
            const MemoryShape& shape = runner_.shape();
            const Batch batch = compose_batch(running_, pool_, shape, pacer_.chunk(shape.batch_size));
            if (!pool_.make_room(count(batch))) {
                pause_youngest();
                continue;
            }
            const auto started = Clock::now();
            const DecodeResult result = runner_.decode(batch, [this] { return is_batch_abandoned(); });
            if (result == DecodeResult::done) {
                pacer_.record(count(batch), seconds_between(started, Clock::now()));
                pool_.record(batch);
                return true;
            }
            if (result == DecodeResult::interrupted) {
                pool_.discard_unrecorded(batch);
                return false;
            }
            // The books count the main pool, but a sliding window has a smaller one of its own.
            if (!pool_.evict_one()) {
                pause_youngest();
            }
        }
    } catch (const std::exception& error) {
        for (Running& running : running_) {
            if (running.is_in_batch()) {
                std::for_each(running.lanes.begin(), running.lanes.end(),
                              [this](const Lane& lane) { pool_.rewind(lane.sequence, 0); });
                finish(running, {FinishReason::error, error.what()});
            }
        }
        return false;
    }
}

// Other kinds of memory would lose all since their last checkpoint, which is worth more than the rest of one step.
bool Scheduler::is_batch_abandoned() const {
    return kind_ == MemoryKind::rewindable && std::all_of(running_.begin(), running_.end(), [](const Running& running) {
               return !running.is_in_batch() || running.request->cancelled();
           });
}

void Scheduler::advance(Running& running) {
    if (!running.is_in_batch()) {
        return;
    }
    Request& request = *running.request;
    for (int lane = 0; lane < request.lanes(); ++lane) {
        take_in_chunk(running, lane);
    }
    request.note_read(pool_.length(running.lanes.front().sequence));
    if (running.unread(pool_) == 0) {
        write_token(running);
    } else if (request.reply().length() == 0) {
        emit_(request.progress_event());
    }
}

// Scores the prompt tokens that the chunk predicts, and saves a checkpoint if one is due where it ends.
void Scheduler::take_in_chunk(const Running& running, int lane) {
    Request& request = *running.request;
    const auto [sequence, first_index, chunk] = running.lanes[lane];
    const int length = pool_.length(sequence);
    for (int offset = 0; lane == main_lane && offset < chunk; ++offset) {
        if (request.scores_after(length - chunk + offset)) {
            request.score_next_prompt_token(runner_.logits(first_index + offset));
        }
    }
    if (kind_ == MemoryKind::rewindable || chunk == 0) {
        return;
    }
    const bool ends_prompt = length == checkpoint_position(request, lane, kind_);
    // Counted from the prompt's end, so that one dropped for its size is not saved again at every step.
    const int into_reply = length - request.prompt_length(lane);
    const int interval = request.reply().rules().bans ? checkpoint_interval_with_bans : checkpoint_interval;
    if (ends_prompt || (into_reply > 0 && into_reply % interval == 0)) {
        pool_.checkpoint(sequence, ends_prompt);
    }
}

void Scheduler::write_token(Running& running) {
    Request& request = *running.request;
    const auto last_logits = [&](int lane) {
        return runner_.logits(running.lanes[lane].first_index + running.lanes[lane].chunk - 1);
    };
    emit(request.take_prompt_scores_event());
    const float* negative_logits = request.lanes() == 2 ? last_logits(negative_lane) : nullptr;
    if (const auto end = request.write(sampler_, last_logits(main_lane), negative_logits)) {
        finish(running, *end);
    } else {
        cut_to_kept_tokens(running);
        emit(request.take_text_event(/*ended=*/false));
    }
}

// The last token is left to be read, or read again, for the logits that follow it.
void Scheduler::cut_to_kept_tokens(const Running& running) {
    for (int lane = 0; lane < count(running.lanes); ++lane) {
        pool_.rewind(running.lanes[lane].sequence, count(running.request->tokens(lane)) - 1);
    }
}

void Scheduler::finish(Running& running, const Finish& finish) {
    if (running.lanes.empty()) {
        return;
    }
    announce_end(*running.request, finish);
    // Ending can take tokens back too, and what the client never saw is not worth its cells.
    const Request& request = *running.request;
    pool_.rewind(running.lanes.front().sequence, count(request.tokens(main_lane)));
    release_lanes(running);
}

void Scheduler::release_lanes(Running& running) {
    // The main lane goes last, as the most recently used.
    for (; !running.lanes.empty(); running.lanes.pop_back()) {
        pool_.release(running.lanes.back().sequence);
    }
}

void Scheduler::announce_end(Request& request, const Finish& finish) {
    emit(request.take_text_event(/*ended=*/true));
    emit_(request.finished_event(finish));
}

void Scheduler::forget_finished() {
    const auto finished = [](const Running& running) { return running.lanes.empty(); };
    running_.erase(std::remove_if(running_.begin(), running_.end(), finished), running_.end());
}

void Scheduler::emit(std::optional<Event> event) {
    if (event) {
        emit_(std::move(*event));
    }
}

} // namespace kcpp
