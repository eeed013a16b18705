// Carries conversations down from the pool to RAM and disk, and back up. Nothing here is needed for a right reply,
// so whatever fails is dropped, and read again when it is wanted.
#pragma once

#include "adapter/cache/disk_tier.h"
#include "adapter/cache/ram_tier.h"
#include "adapter/cache/sequence_pool.h"
#include "adapter/runner/model.h"

namespace kcpp {

struct StateSize {
    int tokens = 0;
    uint64_t bytes = 0;
};

class Tiers {
  public:
    struct Stored {
        std::shared_ptr<const Snapshot> snapshot;
        RamTier::Handle in_ram; // or else:
        DiskTier::Entry on_disk;
    };

    Tiers(const Model& model, SequencePool& pool, CostMeter& meter, const CacheOptions& options, uint64_t ram_budget);

    uint64_t ram_bytes() const { return ram_.bytes(); }
    uint64_t disk_budget() const { return disk_ ? disk_->budget() : 0; }

    // All that could come back now.
    std::vector<Stored> stored();
    Offer offer(const Stored& stored) const;
    // Brings the first `length` tokens into an idle sequence, sharing what the pool has of them. Gives that sequence,
    // which holds fewer if there was no room or the file is damaged. Needs two idle sequences.
    SequenceId restore(const Stored& stored, int length);

    // Copies a conversation that the pool is about to lose.
    void keep(SequenceId id) noexcept;
    // Drops RAM's copy of a conversation that has gone on.
    void forget(uint64_t lineage);
    // Writes each conversation that the disk lacks enough of: at the `last_chance`, any that would be missed.
    void write_all(bool last_chance, const std::function<bool()>& should_stop) noexcept;

    // Numbered states stay until they are replaced or cleared. Saving throws InvalidArgument if it does not fit.
    StateSize size_of(SequenceId id);
    void save_slot(int slot, SequenceId id);
    std::optional<Stored> slot(int slot) const;
    void clear_slots();

    // As the bytes of a state file, for the caller to keep. Importing is otherwise as restore().
    void export_state(SequenceId id, uint64_t key, const ByteSink& sink);
    SequenceId import_state(StateFileReader& reader);

  private:
    struct Outgoing {
        std::shared_ptr<Snapshot> snapshot;
        DiskTier::PieceSource pieces;
    };

    Outgoing describe(SequenceId id);
    bool is_held(const Transcript& transcript);
    bool is_outweighed(const RamTier::Entry& newcomer) const;
    void add_to_ram(SequenceId id, const Outgoing& outgoing, int slot);
    bool make_room(uint64_t bytes);
    bool make_room_in_transit(const Snapshot& snapshot);

    int unwritten_tokens(const Transcript& transcript);
    bool is_worth_writing(const Transcript& transcript, bool last_chance);
    void write_from_ram(RamTier::Entry& entry, bool last_chance);
    void write_from_pool(SequenceId id, bool last_chance, const std::function<bool()>& should_stop);

    SequenceId take_with_shared_start(const Transcript& saved, int length);
    void restore_pieces(SequenceId id, const Snapshot& snapshot, int length, const DiskTier::PieceSource& pieces);

    Runner& runner_;
    bool is_rewindable_;
    SequencePool& pool_;
    CostMeter& meter_;
    uint64_t ram_budget_;
    RamTier ram_;
    std::unique_ptr<DiskTier> disk_; // null if there is none
};

} // namespace kcpp
