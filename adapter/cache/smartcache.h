// Finds each request its start, wherever that is kept, and looks after the cache between requests.
#pragma once

#include "adapter/cache/tiers.h"

#include <random>

namespace kcpp {

// Used by one thread only.
class Smartcache {
  public:
    Smartcache(const Model& model, CacheOptions options);

    SequencePool& pool() { return pool_; }
    const SequencePool& pool() const { return pool_; }
    const CacheOptions& options() const { return options_; }
    CostMeter& meter() { return meter_; }
    uint64_t ram_budget() const { return ram_budget_; }
    uint64_t ram_bytes() const { return tiers_.ram_bytes() + pool_.checkpoint_bytes(); }
    uint64_t disk_budget() const { return tiers_.disk_budget(); }

    struct Forecast {
        int reused = 0;
        int busy_cells = 0; // of those, held by running requests already
    };
    Forecast forecast(const Demand& demand);

    struct Start {
        SequenceId sequence = no_sequence; // busy, and holds a start of `tokens`; parts of the rest may be parked
        Tokens tokens;                     // the demand's text, spelt as the cache has it
        int reused = 0;
        int approximate = 0;
        int shared_with_others = 0;
    };
    // Needs two idle sequences. The demand's last `reply_length` tokens are no part of its prompt.
    Start acquire(const Demand& demand, int reply_length);

    bool can_shift(bool exact) const;
    // Takes a run out of a busy sequence. What follows is moved up if that is allowed and saves time, or else dropped.
    void cut_out(SequenceId id, int begin, int length, bool exact);

    // Chores, for when no request is running. Refreshing is false once there is no more to do.
    bool refresh_some(const std::function<bool()>& should_stop);
    void write_to_disk(bool last_chance, const std::function<bool()>& should_stop) {
        tiers_.write_all(last_chance, should_stop);
    }

    // Numbered states, of the conversation that was used last. Saving and loading throw InvalidArgument.
    StateSize current_size();
    StateSize slot_size(int slot) const;
    void save_slot(int slot);
    void load_slot(int slot);
    void clear_slots() { tiers_.clear_slots(); }

    // See kcpp_state_export. Gives the conversation's tokens.
    Tokens export_state(const std::optional<Tokens>& wanted, const ByteSink& sink);
    // Throws InvalidArgument.
    void import_state(std::string_view bytes);

  private:
    bool has_room_to_restore(int length) const;
    ReusePlan plan(const Demand& demand, const std::vector<Tiers::Stored>& stored);
    ReusePlan plan_and_restore(const Demand& demand);

    const Model& model_;
    CacheOptions options_;
    uint64_t ram_budget_;
    CostMeter meter_;
    SequencePool pool_;
    Tiers tiers_;
    std::mt19937_64 lineages_{(uint64_t{std::random_device()()} << 32U) | std::random_device()()};
};

} // namespace kcpp
