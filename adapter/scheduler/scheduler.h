// The one generation path. A request's sequence holds a prefix of its tokens, and each step reads more of the rest.
// Reading a prompt, writing a reply, resuming after a pause and replaying after a rewind are all that same step.
#pragma once

#include "adapter/adapters/adapter_turns.h"
#include "adapter/cache/smartcache.h"
#include "adapter/drafting/controller.h"
#include "adapter/media/encoder.h"
#include "adapter/scheduler/batching.h"
#include "adapter/scheduler/chunk_pacer.h"

#include <deque>
#include <functional>

namespace kcpp {

// Used by one thread only.
class Scheduler {
  public:
    Scheduler(const Model& model, const CacheOptions& cache, std::function<void(Event)> emit,
              const DraftOptions& drafting = {0, {}});

    // Computes one throwaway step, so that the first request pays for no page faults or thread starts.
    void warm_up();

    void add(std::shared_ptr<Request> request) { waiting_.push_back(std::move(request)); }
    bool has_work() const { return !waiting_.empty() || !running_.empty(); }
    // A failure ends the requests that it touched, with an event, and no others.
    void step();

    // For tests. Keeps the first tokens of an unfinished request's reply. Throws if text after them has been sent.
    void rewind(Request& request, int reply_length);
    // The first token of a request that is not added, from given logits; no_token if its rules allow none.
    Token draw(Request& request, const float* logits);

    const SequencePool& pool() const { return pool_; }
    Smartcache& cache() { return cache_; }

  private:
    void finish_cancelled();

    // In admission.cpp.
    void admit();
    bool has_room_for(const Request& request, const Smartcache::Forecast& forecast) const;
    bool waits_for_shared_start(const Request& request, int reused);
    void start(std::shared_ptr<Request> request);
    void plan_checkpoints(Running& running, int lane, int shared_with_others) const;
    void pause_youngest();

    void encode_media(); // in media_steps.cpp
    // In speculation.cpp.
    bool add_drafts(Batch& batch);
    void append_with_draft(Running& running, const Batch& plain, Batch& batch);
    bool drop_drafts();
    void write_tokens(Running& running);

    bool compute();
    void note_cost(const Batch& batch, double seconds, bool with_shift, bool changes_adapters);
    bool is_batch_abandoned() const;
    void advance(Running& running);
    void take_in_chunk(const Running& running, int lane);
    void checkpoint_if_due(const Running& running, int lane, int grown_by);
    void cut_to_kept_tokens(const Running& running);
    void roll_context(Running& running);

    void finish(Running& running, const Finish& finish);
    void release_lanes(Running& running);
    void announce_end(Request& request, const Finish& finish);
    void forget_finished();
    void emit(std::optional<Event> event);

    Runner& runner_;
    MemoryKind kind_;
    int parallel_requests_;
    std::function<void(Event)> emit_;
    Smartcache cache_;
    SequencePool& pool_;
    Sampler sampler_;
    ChunkPacer pacer_;
    DraftController drafts_;
    bool rolls_back_ = false;          // this step's wrong drafts can be taken back from a recurrent state
    std::unique_ptr<Encoder> encoder_; // if the model has a projector
    AdapterTurns turns_;
    std::deque<std::shared_ptr<Request>> waiting_;
    std::vector<Running> running_; // oldest first
};

} // namespace kcpp
