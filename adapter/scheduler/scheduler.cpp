#include "adapter/scheduler/scheduler.h"

#include "adapter/runner/capacity.h"

#include <algorithm>

namespace kcpp {
namespace {

// Cells that a request must be able to grow into when it joins, so that it is not paused again at once.
constexpr int headroom = 64;
// A shared prefix shorter than this is read again sooner than it is waited for.
constexpr int prefix_worth_waiting_for = 64;
// The next turn of a chat tends to differ in the prompt's last few tokens, where the template opened the reply.
constexpr int checkpoint_margin = 8;
constexpr int checkpoint_interval = 128;

int headroom_for(const Request& request) {
    return std::min(request.tokens_left() - 1, headroom);
}

} // namespace

Scheduler::Scheduler(const Model& model, size_t checkpoint_budget_bytes, std::function<void(Event)> emit)
    : runner_(*model.runner), parallel_requests_(model.facts.parallel_requests), emit_(std::move(emit)),
      pool_(runner_, runner_.shape().sequences - reserved_sequences, checkpoint_budget_bytes),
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
            pool_.rewind(running.sequence, count(request.tokens()) - 1);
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
        Request& request = **next;
        const ReusePlan plan = pool_.plan(request.tokens());
        if (will_soon_reuse_more(request, plan)) {
            ++next;
            continue;
        }
        // Nobody passes a request that waits for room, or a long prompt could wait for ever.
        if (!has_room_for(request, plan)) {
            return;
        }
        pool_.acquire(plan);
        request.note_admitted(pool_.length(plan.target));
        if (request.reply_length() == 0) {
            emit_(request.progress_event());
        }
        running_.push_back({std::move(*next), plan.target});
        next = waiting_.erase(next);
    }
}

bool Scheduler::has_room_for(const Request& request, const ReusePlan& plan) const {
    int cells = pool_.busy_cells() + count(request.tokens()) - pool_.busy_cells_kept_by(plan) + headroom_for(request);
    for (const Running& running : running_) {
        cells += unread(running) + headroom_for(*running.request);
    }
    return running_.empty() || cells <= runner_.shape().cells;
}

bool Scheduler::will_soon_reuse_more(const Request& request, const ReusePlan& plan) const {
    return runner_.shape().kind == MemoryKind::rewindable &&
           std::any_of(running_.begin(), running_.end(), [&](const Running& running) {
               const int common = common_prefix_length(running.request->tokens(), request.tokens());
               return common >= prefix_worth_waiting_for && common > plan.keep + 1;
           });
}

// Its sequence stays in the cache and loses only as much of its end as the others need.
void Scheduler::pause_youngest() {
    if (running_.size() == 1) {
        throw std::runtime_error("the model's memory has no room for even one request");
    }
    pool_.release(running_.back().sequence);
    waiting_.push_front(std::move(running_.back().request));
    running_.pop_back();
}

Batch Scheduler::compose_batch() {
    // Replies come first, and then a short prompt does not wait behind a long one.
    std::vector<Running*> order;
    order.reserve(running_.size());
    for (Running& running : running_) {
        order.push_back(&running);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](const Running* left, const Running* right) { return unread(*left) < unread(*right); });
    const auto writers = static_cast<int>(
        std::count_if(running_.begin(), running_.end(), [&](const Running& running) { return unread(running) == 1; }));
    const int batch_size = runner_.shape().batch_size;
    const int limit = writers == 0 ? batch_size : std::min(batch_size, writers + pacer_.chunk(batch_size));

    Batch batch;
    for (Running* running : order) {
        const Tokens& tokens = running->request->tokens();
        const int begin = pool_.length(running->sequence);
        const int pause_at = checkpoint_position(*running->request);
        const int end = std::min(begin < pause_at ? pause_at : count(tokens), begin + limit - count(batch));
        for (int position = begin; position < end; ++position) {
            batch.push_back({tokens[position], position, running->sequence, position == count(tokens) - 1});
        }
        running->chunk = end - begin;
        running->last_index = count(batch) - 1;
    }
    return batch;
}

// True if the batch is now in the model's memory.
bool Scheduler::compute() {
    try {
        while (true) {
            const Batch batch = compose_batch();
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
                for (const Running& running : running_) {
                    pool_.discard_unrecorded(running.sequence);
                }
                return false;
            }
            // The books count the main pool, but a sliding window has a smaller one of its own.
            if (!pool_.evict_one()) {
                pause_youngest();
            }
        }
    } catch (const std::exception& error) {
        for (Running& running : running_) {
            if (running.chunk > 0) {
                pool_.rewind(running.sequence, 0);
                finish(running, {FinishReason::error, error.what()});
            }
        }
        return false;
    }
}

// Other kinds of memory would lose all since their last checkpoint, which is worth more than the rest of one step.
bool Scheduler::is_batch_abandoned() const {
    return runner_.shape().kind == MemoryKind::rewindable &&
           std::all_of(running_.begin(), running_.end(),
                       [](const Running& running) { return running.chunk == 0 || running.request->cancelled(); });
}

void Scheduler::advance(Running& running) {
    if (running.chunk == 0) {
        return;
    }
    Request& request = *running.request;
    request.note_read(pool_.length(running.sequence));
    take_due_checkpoint(running);
    if (unread(running) > 0) {
        if (request.reply_length() == 0) {
            emit_(request.progress_event());
        }
        return;
    }
    const float* logits = runner_.logits(running.last_index);
    const Token token = sampler_.sample(logits, request.sampling(), request.tokens(), request.reply_length());
    if (const auto end = request.accept(token)) {
        finish(running, *end);
    } else if (auto text = request.take_text_event(/*ended=*/false)) {
        emit_(std::move(*text));
    }
}

// Where reading the prompt pauses for a checkpoint; 0 or less for nowhere.
int Scheduler::checkpoint_position(const Request& request) const {
    return runner_.shape().kind == MemoryKind::rewindable ? 0 : request.prompt_length() - checkpoint_margin;
}

void Scheduler::take_due_checkpoint(const Running& running) {
    if (runner_.shape().kind == MemoryKind::rewindable) {
        return;
    }
    const Request& request = *running.request;
    const int length = pool_.length(running.sequence);
    const bool ends_prompt = length == checkpoint_position(request);
    // Counted from the prompt's end, so that one dropped for its size is not saved again at every step.
    const int into_reply = length - request.prompt_length();
    if (ends_prompt || (into_reply > 0 && into_reply % checkpoint_interval == 0)) {
        pool_.checkpoint(running.sequence, ends_prompt);
    }
}

void Scheduler::finish(Running& running, const Finish& finish) {
    if (running.sequence != no_sequence) {
        pool_.release(std::exchange(running.sequence, no_sequence));
        announce_end(*running.request, finish);
    }
}

void Scheduler::announce_end(Request& request, const Finish& finish) {
    if (auto text = request.take_text_event(/*ended=*/true)) {
        emit_(std::move(*text));
    }
    emit_(request.finished_event(finish));
}

void Scheduler::forget_finished() {
    const auto finished = [](const Running& running) { return running.sequence == no_sequence; };
    running_.erase(std::remove_if(running_.begin(), running_.end(), finished), running_.end());
}

int Scheduler::unread(const Running& running) const {
    return count(running.request->tokens()) - pool_.length(running.sequence);
}

} // namespace kcpp
