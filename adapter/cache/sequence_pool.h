// The books on the runner's memory: which tokens each sequence holds. Between calls, these always hold:
//  1. A sequence in the runner holds exactly its recorded tokens, from position 0, and can take the next one.
//  2. Sequences share cells only at their start.
//  3. A busy sequence changes only through a call that names it. Idle ones are the cache, and give way.
//  4. Only a busy sequence has parked runs. They are its own, and join it as soon as it has grown up to them.
//  5. A sequence ends inside a segment of an image or a sound only while it is busy reading that.
#pragma once

#include "adapter/cache/checkpoints.h"
#include "adapter/cache/reuse_plan.h"

#include <deque>

namespace kcpp {

// Cells are copied out of the runner in pieces of this many tokens, so that no buffer is large.
constexpr int piece_tokens = 256;

inline int end_of_piece(const Tokens& tokens, int begin) {
    return whole_after(tokens, std::min(begin + piece_tokens, count(tokens)));
}

struct CheckpointLimits {
    int each = 0;     // for one sequence
    size_t bytes = 0; // for all together
};

class SequencePool {
  public:
    // `before_loss` is called when an idle conversation is about to lose tokens. It must not change the pool.
    SequencePool(Runner& runner, CheckpointLimits limits, std::function<void(SequenceId)> before_loss);

    int size() const { return count(sequences_); }
    int idle_sequences() const;
    const Transcript& transcript(SequenceId id) const { return sequences_.at(id).transcript; }
    const Tokens& tokens(SequenceId id) const { return transcript(id).tokens; }
    int length(SequenceId id) const { return transcript(id).length(); }
    const Checkpoints& checkpoints(SequenceId id) const { return sequences_.at(id).checkpoints; }
    // Time is counted in uses of the pool.
    uint64_t now() const { return uses_; }
    uint64_t last_used(SequenceId id) const { return sequences_.at(id).last_used; }
    Offer offer(SequenceId id) const;
    // The sequences that hold the newest version of a conversation, the last used first.
    std::vector<SequenceId> current() const;

    // Gives a busy sequence that holds the first `keep` tokens of `source`: itself if `in_place`, else the idle one
    // that is worth least. It may hold fewer, if a checkpoint had no room. Needs two idle sequences.
    SequenceId take(SequenceId source, int keep, bool in_place);
    void identify(SequenceId id, const Identity& identity);
    void release(SequenceId id);
    // What is outdated is not worth saving or refreshing, and goes first.
    void outdate(SequenceId id) { sequences_.at(id).outdated = true; }
    void outdate_lineage(uint64_t lineage);
    void note_saved(SequenceId id) { sequences_.at(id).transcript.unsaved = 0; }

    // Call after the runner has stored the batch.
    void record(const Batch& batch);
    // Call after an interrupted decode, to take back whatever part of it was stored.
    void discard_unrecorded(const Batch& batch);
    // Goes back to `length` tokens, or as far before that as it must: to a checkpoint, or to nothing.
    void rewind(SequenceId id, int length);
    // Copies a recurrent state, outside the checkpoints and their budget, before tokens are read that may be taken
    // back. False if there was no need.
    bool prepare_undo(SequenceId id);
    // As rewind(), for the last tokens of the step just made.
    void take_back(SequenceId id, int tokens);
    // Appends the tokens of `saved` up to `end`, from their state. False, with nothing added, if that has no room.
    bool restore(SequenceId id, const Transcript& saved, int end, const State& state);

    void checkpoint(SequenceId id, Landmark landmark);
    // Whether one of that size can be added now, once others have gone if they must.
    bool make_room_for_checkpoint(SequenceId id, size_t bytes);
    void add_checkpoint(SequenceId id, Checkpoint checkpoint);
    size_t checkpoint_bytes() const;

    int used_cells() const { return cells_of(/*only_busy=*/false); }
    int busy_cells() const { return cells_of(/*only_busy=*/true); }
    // How many of the sequence's first tokens another holds too.
    int shared_cells(SequenceId id, bool only_busy = false) const;
    // Takes what is lacking from the ends of idle sequences, those worth least first. False if that is too little.
    bool make_room(int cells);
    // Empties the idle sequence that is worth least. False if all are empty.
    bool evict_one();

    // In splicing.cpp, and only for memory that can shift.
    // Keeps the first tokens and parks the runs at their new positions. False, with only the first tokens left, if
    // the runs are shared and there is no room for a copy of them.
    bool splice(SequenceId id, int keep, const std::vector<Move>& moves);
    int parked_tokens(SequenceId id) const;
    // Where the sequence meets its next parked run, or to_the_end.
    int next_parked(SequenceId id) const;
    SequenceId parking_of(SequenceId id) const { return size() + id; }
    // Reads up to `most` of an idle sequence's first approximate tokens again. Gives how many it did: none if it is
    // stopped or finds no room, and then they are as before.
    int refresh(SequenceId id, int most, const std::function<bool()>& should_stop);

  private:
    struct Parked {
        int position;
        Transcript text;
    };
    struct Sequence {
        Transcript transcript;
        std::vector<uint64_t> cells; // a serial number for each token's cell, equal where the cell is shared
        std::deque<Parked> parked;
        Checkpoints checkpoints;
        Checkpoint undo; // of no tokens, if there is none
        bool busy = false;
        bool outdated = false;
        uint64_t last_used = 0;

        void keep_first(int length);
        int cells_shared_with(const Sequence& other) const;
    };

    int shortest_cut(SequenceId id) const;
    void return_to_checkpoint(SequenceId id, int length);
    void clear(SequenceId id);
    void give_up(SequenceId id, int kept);
    void renumber_cells(SequenceId id, int begin, int end);
    int cells_of(bool only_busy) const;
    SequenceId least_valued(bool even_empty, SequenceId except = no_sequence) const;

    bool unshare(SequenceId id, int begin);
    void join_parked(SequenceId id);
    void close_gaps(SequenceId id);

    Runner& runner_;
    std::vector<Sequence> sequences_;
    CheckpointLimits limits_;
    std::function<void(SequenceId)> before_loss_;
    uint64_t next_cell_ = 0;
    uint64_t uses_ = 0;
};

} // namespace kcpp
