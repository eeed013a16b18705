// The books on the runner's memory: which tokens each sequence holds. Between calls, these always hold:
//  1. A sequence in the runner holds exactly its recorded tokens, from position 0, and can take the next one.
//  2. Sequences share cells only at their start.
//  3. A busy sequence changes only through a call that names it. Idle ones are the cache, and give way.
#pragma once

#include "adapter/cache/checkpoints.h"
#include "adapter/cache/reuse_plan.h"
#include "adapter/runner/runner.h"

#include <vector>

namespace kcpp {

int common_prefix_length(const Tokens& left, const Tokens& right);

class SequencePool {
  public:
    // Uses the runner's first `sequences` ids.
    SequencePool(Runner& runner, int sequences, size_t checkpoint_budget_bytes);

    // Keeps at most `reusable` tokens. Needs two idle sequences.
    ReusePlan plan(const Tokens& tokens, int reusable) const;
    int idle_sequences() const;
    // Carries the plan out and makes its target busy. That may hold less than planned, if a checkpoint had no room.
    void acquire(const ReusePlan& plan);
    void release(SequenceId id);

    const Tokens& tokens(SequenceId id) const { return sequences_.at(id).tokens; }
    int length(SequenceId id) const { return count(tokens(id)); }

    // Call after the runner has stored the batch.
    void record(const Batch& batch);
    // Call after an interrupted decode, to take back whatever part of it was stored.
    void discard_unrecorded(const Batch& batch);
    // Goes back to `length` tokens, or as far before that as it must: to a checkpoint, or to nothing.
    void rewind(SequenceId id, int length);

    void checkpoint(SequenceId id, bool ends_prompt);

    int used_cells() const { return cells_of(/*only_busy=*/false); }
    int busy_cells() const { return cells_of(/*only_busy=*/true); }
    // How many of the plan's kept tokens a busy sequence holds already.
    int busy_cells_kept_by(const ReusePlan& plan) const;
    // Takes what is lacking from the ends of idle sequences, least recently used first. False if that is too little.
    bool make_room(int cells);
    // Empties the least recently used idle sequence. False if all are empty.
    bool evict_one();

  private:
    struct Sequence {
        Tokens tokens;
        std::vector<uint64_t> cells; // a serial number for each token's cell, equal where the cell is shared
        Checkpoints checkpoints;
        bool busy = false;
        uint64_t last_used = 0;

        void keep_first(int length);
        int cells_shared_with(const Sequence& other) const;
        int checkpoint_within(int length) const;
    };

    bool can_cut_at(SequenceId id, int length) const;
    void fork(const ReusePlan& plan);
    void restore(SequenceId id, int length);
    void clear(SequenceId id);
    void enforce_checkpoint_budget();
    int cells_of(bool only_busy) const;
    SequenceId least_recently_used() const;

    Runner& runner_;
    std::vector<Sequence> sequences_;
    size_t checkpoint_budget_bytes_;
    uint64_t next_cell_ = 0;
    uint64_t uses_ = 0;
};

} // namespace kcpp
