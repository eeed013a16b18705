#include "adapter/cache/smartcache.h"

namespace kcpp {
namespace {

constexpr uint64_t largest_default_ram = uint64_t{16} << 30U;
// A device that cannot be stopped in the middle of a step keeps a request waiting for this long.
constexpr double refresh_step_seconds = 0.25;
constexpr int least_refresh_step = 32;

uint64_t ram_budget_for(const Model& model, const CacheOptions& options) {
    return options.ram_bytes < 0 ? std::min(model.facts.spare_memory / 2, largest_default_ram) : options.ram_bytes;
}

uint64_t share_for_checkpoints(const Model& model, uint64_t ram_budget) {
    return model.runner->shape().kind == MemoryKind::rewindable ? 0 : ram_budget / 2;
}

} // namespace

Smartcache::Smartcache(const Model& model, CacheOptions options)
    : model_(model), options_(std::move(options)), ram_budget_(ram_budget_for(model, options_)),
      meter_(options_.fixed_costs),
      pool_(*model.runner, {options_.checkpoints, share_for_checkpoints(model, ram_budget_)},
            [this](SequenceId id) { options_.reuse == Reuse::none ? void() : tiers_.keep(id); }),
      tiers_(model, pool_, meter_, options_, ram_budget_ - share_for_checkpoints(model, ram_budget_)) {}

// Offers are the pool's sequences by their ids, and then the stored.
ReusePlan Smartcache::plan(const Demand& demand, const std::vector<Tiers::Stored>& stored) {
    std::vector<Offer> offers;
    for (SequenceId id = 0; id < pool_.size(); ++id) {
        offers.push_back(pool_.offer(id));
        offers.back().copy_seconds_per_token = 2 * meter_.costs().copied_byte * model_.runner->shape().cell_bytes;
    }
    for (const Tiers::Stored& each : stored) {
        offers.push_back(tiers_.offer(each));
    }
    Demand allowed = demand;
    allowed.exact = demand.exact || options_.reuse != Reuse::approximate;
    return plan_reuse(allowed, std::move(offers), meter_.costs(), model_.facts.context_size);
}

Smartcache::Forecast Smartcache::forecast(const Demand& demand) try {
    const ReusePlan planned = plan(demand, tiers_.stored());
    const bool is_live = planned.source != no_offer && planned.source < pool_.size();
    return {planned.reused, is_live ? std::min(planned.keep, pool_.shared_cells(planned.source, true)) : 0};
} catch (const std::exception&) {
    return {}; // acquiring meets the same failure, and ends that one request
}

// Restoring can fall short, so the plan is then made again from what the pool has.
ReusePlan Smartcache::plan_and_restore(const Demand& demand) {
    std::vector<Tiers::Stored> stored = tiers_.stored();
    ReusePlan first = plan(demand, stored);
    if (first.restore == 0) {
        return first;
    }
    const Tiers::Stored source = stored.at(first.source - pool_.size());
    stored.clear(); // or those that make way for it would stay in memory
    tiers_.restore(source, first.restore);
    ReusePlan second = plan(demand, {});
    second.lineage = first.lineage;
    second.own_from = first.own_from;
    return second;
}

Smartcache::Start Smartcache::acquire(const Demand& demand, int reply_length) {
    const ReusePlan planned = plan_and_restore(demand);
    Start start;
    start.tokens =
        planned.source == no_offer ? demand.tokens : planned.respelt(demand.tokens, pool_.tokens(planned.source));
    if (planned.lineage != 0) {
        pool_.outdate_lineage(planned.lineage);
        tiers_.forget(planned.lineage);
    }
    const int needed = planned.moves.empty() ? planned.keep : planned.moves.back().from + planned.moves.back().length;
    start.sequence = pool_.take(planned.source, needed, planned.in_place);
    try {
        if (!planned.moves.empty()) {
            pool_.splice(start.sequence, planned.keep, planned.moves);
        }
    } catch (const std::exception&) {
        pool_.rewind(start.sequence, 0); // or it would stay busy for good
    }
    const int prompt_length = std::max(0, count(start.tokens) - reply_length);
    pool_.identify(start.sequence,
                   {demand.owner, planned.lineage != 0 ? planned.lineage : lineages_() | 1U, prompt_length,
                    std::min(planned.own_from.value_or(prompt_length), prompt_length), demand.adapters});

    const int unread = count(start.tokens) - pool_.length(start.sequence) - pool_.parked_tokens(start.sequence);
    start.reused = std::max(0, count(demand.tokens) - unread);
    start.approximate = std::max(0, planned.approximate - (planned.reused - start.reused));
    start.shared_with_others = planned.shared_with_others;
    return start;
}

bool Smartcache::can_shift(bool exact) const {
    return !exact && options_.reuse == Reuse::approximate && model_.runner->shape().can_shift;
}

void Smartcache::cut_out(SequenceId id, int begin, int length, bool exact) {
    const Transcript& transcript = pool_.transcript(id);
    const Move move{begin + length, begin, transcript.length() - begin - length, length};
    Identity identity = transcript.identity;
    identity.note_removal(begin, length);
    pool_.identify(id, identity);

    const Costs& costs = meter_.costs();
    const auto stays_fresh = [&](int staleness) { return staleness + length <= model_.facts.context_size; };
    if (can_shift(exact) && (move.length * costs.read_token) - costs.shift > cheap_seconds &&
        std::all_of(transcript.staleness.begin() + move.from, transcript.staleness.end(), stays_fresh)) {
        pool_.splice(id, begin, {move});
    } else {
        pool_.rewind(id, begin);
    }
}

bool Smartcache::refresh_some(const std::function<bool()>& should_stop) {
    const std::vector<SequenceId> ids = pool_.current();
    const auto stale = std::find_if(ids.begin(), ids.end(), [this](SequenceId id) {
        const Transcript& transcript = pool_.transcript(id);
        // Only a request has what it takes to read an image or a sound again.
        return transcript.exact < transcript.length() && !is_media(transcript.tokens[transcript.exact]) &&
               transcript.identity.adapters == model_.runner->adapters().key();
    });
    if (!options_.refresh || stale == ids.end()) {
        return false;
    }
    const double affordable = std::max<double>(refresh_step_seconds / meter_.costs().read_token, least_refresh_step);
    const int step = static_cast<int>(std::min<double>(affordable, model_.runner->shape().batch_size));
    try {
        return pool_.refresh(*stale, step, should_stop) > 0 || should_stop();
    } catch (const std::exception&) {
        return false; // the next request meets the same failure, and reports it
    }
}

StateSize Smartcache::current_size() {
    const std::vector<SequenceId> ids = pool_.current();
    return ids.empty() ? StateSize() : tiers_.size_of(ids.front());
}

StateSize Smartcache::slot_size(int slot) const {
    const auto stored = tiers_.slot(slot);
    return stored ? StateSize{stored->snapshot->transcript.length(), stored->snapshot->bytes()} : StateSize();
}

void Smartcache::save_slot(int slot) {
    const std::vector<SequenceId> ids = pool_.current();
    if (ids.empty()) {
        throw InvalidArgument("slot", "there is no conversation to save yet");
    }
    tiers_.save_slot(slot, ids.front());
}

void Smartcache::load_slot(int slot) {
    const auto stored = tiers_.slot(slot);
    if (!stored) {
        throw InvalidArgument("slot", "holds no saved state");
    }
    const int length = stored->snapshot->transcript.length();
    if (!has_room_to_restore(length) || pool_.length(tiers_.restore(*stored, length)) < length) {
        throw InvalidArgument("slot", "does not fit beside the requests that are running");
    }
}

bool Smartcache::has_room_to_restore(int length) const {
    return pool_.idle_sequences() >= 2 && pool_.busy_cells() + length <= model_.runner->shape().cells;
}

Tokens Smartcache::export_state(const std::optional<Tokens>& wanted, const ByteSink& sink) {
    for (const SequenceId id : pool_.current()) {
        if (!wanted || pool_.tokens(id) == *wanted) {
            tiers_.export_state(id, key_of(model_.facts.state_terms), sink);
            return pool_.tokens(id);
        }
    }
    return {};
}

void Smartcache::import_state(std::string_view bytes) try {
    StateFileReader reader(bytes, key_of(model_.facts.state_terms), *model_.vocabulary);
    const int length = reader.snapshot().transcript.length();
    if (!has_room_to_restore(length)) {
        throw InvalidArgument("state", "does not fit beside the requests that are running");
    }
    if (pool_.length(tiers_.import_state(reader)) < length) {
        throw InvalidArgument("state", "does not suit this model's memory");
    }
} catch (const BadStateFile& error) {
    throw InvalidArgument("state", error.what());
}

} // namespace kcpp
