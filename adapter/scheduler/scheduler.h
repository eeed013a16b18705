// The one generation path. A request's sequence holds a prefix of its tokens, and each step reads more of the rest.
// Reading a prompt, writing a reply, resuming after a pause and replaying after a rewind are all that same step.
#pragma once

#include "adapter/cache/sequence_pool.h"
#include "adapter/scheduler/chunk_pacer.h"
#include "adapter/scheduler/request.h"

#include <deque>
#include <functional>
#include <memory>

namespace kcpp {

// Used by one thread only.
class Scheduler {
  public:
    Scheduler(const Model& model, size_t checkpoint_budget_bytes, std::function<void(Event)> emit);

    // Computes one throwaway step, so that the first request pays for no page faults or thread starts.
    void warm_up();

    void add(std::shared_ptr<Request> request) { waiting_.push_back(std::move(request)); }
    bool has_work() const { return !waiting_.empty() || !running_.empty(); }
    // A failure ends the requests that it touched, with an event, and no others.
    void step();

    // Keeps the first tokens of an unfinished request's reply. Throws if text after them has been sent.
    void rewind(Request& request, int reply_length);

    const SequencePool& pool() const { return pool_; }

  private:
    struct Running {
        std::shared_ptr<Request> request;
        SequenceId sequence = no_sequence; // none once it has finished
        int chunk = 0;                     // its tokens in this step's batch
        int last_index = 0;                // of its last entry there
    };

    void finish_cancelled();
    void admit();
    bool has_room_for(const Request& request, const ReusePlan& plan) const;
    bool will_soon_reuse_more(const Request& request, const ReusePlan& plan) const;
    void pause_youngest();

    Batch compose_batch();
    bool compute();
    bool is_batch_abandoned() const;
    void advance(Running& running);
    void take_due_checkpoint(const Running& running);

    void finish(Running& running, const Finish& finish);
    void announce_end(Request& request, const Finish& finish);
    void forget_finished();
    int unread(const Running& running) const;
    int checkpoint_position(const Request& request) const;

    Runner& runner_;
    int parallel_requests_;
    std::function<void(Event)> emit_;
    SequencePool pool_;
    Sampler sampler_;
    ChunkPacer pacer_;
    std::deque<std::shared_ptr<Request>> waiting_;
    std::vector<Running> running_; // oldest first
};

} // namespace kcpp
