#include "adapter/scheduler/scheduler.h"

#include <algorithm>

namespace kcpp {
namespace {

// Bans go back often and never far, and each time the model replays from the last checkpoint.
constexpr int checkpoint_interval_with_bans = 16;
// A full context loses one part in so many: a small one where the rest can be moved, and else a large one.
constexpr int divisor_with_shift = 8;
constexpr int divisor_with_reading = 2;

} // namespace

Scheduler::Scheduler(const Model& model, const CacheOptions& cache, std::function<void(Event)> emit,
                     const DraftOptions& drafting)
    : runner_(*model.runner), kind_(runner_.shape().kind), parallel_requests_(model.facts.parallel_requests),
      emit_(std::move(emit)), cache_(model, cache), pool_(cache_.pool()), sampler_(*model.vocabulary),
      drafts_(drafting, runner_.shape(), model.drafter.get()),
      encoder_(model.projector ? std::make_unique<Encoder>(model.projector->shares_cores, runner_.pulse) : nullptr) {}

void Scheduler::warm_up() {
    if (runner_.decode({{0, 0, 0, false}, {0, 1, 0, true}}, nullptr) != DecodeResult::done) {
        throw std::runtime_error("the model's memory has no room for a first step");
    }
    runner_.remove(0, 0, to_the_end);
    drafts_.warm_up();
}

void Scheduler::step() {
    finish_cancelled();
    admit();
    encode_media();
    if (!running_.empty() && compute()) {
        // Making room in a context can cost the step's logits, so every request takes its own first.
        for (const auto stage : {&Scheduler::advance, &Scheduler::roll_context}) {
            for (Running& running : running_) {
                try {
                    (this->*stage)(running);
                } catch (const std::exception& error) {
                    finish(running, {FinishReason::error, error.what()});
                }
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

Token Scheduler::draw(Request& request, const float* logits) {
    if (request.lanes() > 1) {
        throw InvalidArgument("negative_prompt", "cannot guide a draw from given logits");
    }
    request.write(sampler_, logits, nullptr);
    return request.reply().length() > 0 ? request.reply().tokens().back() : no_token;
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

// True if the batch is now in the model's memory.
bool Scheduler::compute() {
    try {
        for (bool may_draft = drafts_.longest() > 0;;) {
            const MemoryShape& shape = runner_.shape();
            const AdapterSet& adapters = turns_.choose(running_);
            Batch batch = compose_batch(running_, pool_, shape, pacer_.chunk(shape.batch_size));
            if (batch.empty()) {
                return false; // all wait for the encoder
            }
            if (!may_draft || !add_drafts(batch)) {
                drop_drafts();
            }
            if (!pool_.make_room(count(batch))) {
                pause_youngest();
                continue;
            }
            const bool changes_adapters = adapters.key() != runner_.adapters().key();
            runner_.use_adapters(adapters);
            const auto started = Clock::now();
            const bool with_shift = runner_.has_pending_shift();
            const DecodeResult result = runner_.decode(batch, [this] {
                runner_.pulse.beat();
                return is_batch_abandoned();
            });
            if (result == DecodeResult::done) {
                note_cost(batch, seconds_between(started, Clock::now()), with_shift, changes_adapters);
                pool_.record(batch);
                runner_.pulse.beat();
                return true;
            }
            if (result == DecodeResult::interrupted) {
                pool_.discard_unrecorded(batch);
                return false;
            }
            // The books count the main pool, but a sliding window has a smaller one of its own.
            may_draft = false;
            if (!drop_drafts() && !pool_.evict_one()) {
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

void Scheduler::note_cost(const Batch& batch, double seconds, bool with_shift, bool changes_adapters) {
    // After a change of adapters, much of a short step's time went into planning it.
    if (!with_shift && !changes_adapters) {
        drafts_.note_step(seconds);
    }
    // Every row of a draft has logits, so it costs more than a prompt's.
    const auto has_draft = [](const Running& running) { return !running.draft.empty(); };
    if (!with_shift && std::any_of(running_.begin(), running_.end(), has_draft)) {
        return;
    }
    if (!changes_adapters || seconds > cheap_seconds) {
        cache_.meter().note_step(count(batch), seconds, with_shift);
    }
    pacer_.record(with_shift ? 0 : count(batch), seconds);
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
    if (!running.draft.empty()) {
        write_tokens(running);
        return;
    }
    for (int lane = 0; lane < request.lanes(); ++lane) {
        take_in_chunk(running, lane);
    }
    request.note_read(running.unread(pool_, main_lane));
    if (running.unread(pool_) == 0) {
        write_tokens(running);
    } else if (request.reply().length() == 0) {
        emit_(request.progress_event());
    }
}

// Scores the prompt tokens that the chunk predicts, and saves a checkpoint if one is due where it ends.
void Scheduler::take_in_chunk(const Running& running, int lane) {
    Request& request = *running.request;
    const auto& [sequence, first_index, chunk, stops] = running.lanes[lane];
    const int length = pool_.length(sequence);
    for (int offset = 0; lane == main_lane && offset < chunk; ++offset) {
        if (request.scores_after(length - chunk + offset)) {
            request.take_prompt_logits(runner_.logits(first_index + offset));
        }
    }
    checkpoint_if_due(running, lane, chunk);
}

void Scheduler::checkpoint_if_due(const Running& running, int lane, int grown_by) {
    if (kind_ == MemoryKind::rewindable || grown_by <= 0) {
        return;
    }
    const Request& request = *running.request;
    const SequenceId sequence = running.lanes[lane].sequence;
    const std::map<int, Landmark>& stops = running.lanes[lane].stops;
    const int length = pool_.length(sequence);
    // Counted from the prompt's end, so that one dropped for its size is not saved again at every step.
    const int into_reply = length - request.prompt_length(lane);
    const int interval = std::min(cache_.options().checkpoint_interval,
                                  request.reply().rules().bans ? checkpoint_interval_with_bans : to_the_end);
    if (const auto stop = stops.find(length); stop != stops.end()) {
        pool_.checkpoint(sequence, stop->second);
    } else if (into_reply >= interval && into_reply % interval < grown_by) {
        pool_.checkpoint(sequence, Landmark::none);
    }
}

void Scheduler::cut_to_kept_tokens(const Running& running) {
    for (int lane = 0; lane < count(running.lanes); ++lane) {
        pool_.rewind(running.lanes[lane].sequence, running.request->text(lane).intact());
    }
}

void Scheduler::roll_context(Running& running) {
    Request& request = *running.request;
    if (running.lanes.empty() || !request.has_outgrown_context()) {
        return;
    }
    const bool exact = request.wants_exact();
    const int lost = request.drop_oldest(cache_.can_shift(exact) ? divisor_with_shift : divisor_with_reading);
    for (int lane = 0; lane < request.lanes(); ++lane) {
        cache_.cut_out(running.lanes[lane].sequence, request.text(lane).kept(), lost, exact);
        plan_checkpoints(running, lane, 0);
    }
}

void Scheduler::finish(Running& running, const Finish& finish) {
    if (running.lanes.empty()) {
        return;
    }
    announce_end(*running.request, finish);
    const Request& request = *running.request;
    try {
        // Ending can take tokens back too, and what the client never saw is not worth its cells.
        pool_.rewind(running.lanes.front().sequence, count(request.tokens(main_lane)));
        if (request.may_draft()) {
            drafts_.remember_reply(request.reply(), request.owner());
        }
    } catch (const std::exception&) { // the request has had its one last event
        pool_.rewind(running.lanes.front().sequence, 0);
    }
    release_lanes(running);
}

void Scheduler::release_lanes(Running& running) {
    drafts_.forget(running.request->id());
    // The main lane goes last, as the most recently used.
    for (; !running.lanes.empty(); running.lanes.pop_back()) {
        pool_.release(running.lanes.back().sequence);
    }
}

void Scheduler::announce_end(Request& request, const Finish& finish) {
    Finish told = finish;
    try {
        emit(request.take_text_event(/*ended=*/true));
    } catch (const std::exception& error) {
        told = {FinishReason::error, error.what()};
    }
    emit_(request.finished_event(told));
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
