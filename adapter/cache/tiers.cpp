// The way down. restoring.cpp has the way back.
#include "adapter/cache/tiers.h"

namespace kcpp {
namespace {

constexpr int least_tokens_kept = 64;
// A file is written for this many new tokens, or for fewer if they take this long to read.
constexpr int tokens_worth_a_file = 256;
constexpr double seconds_worth_a_file = 1;
// A file is written whole, so a long one waits until this share of it is new.
constexpr int new_share_divisor = 8;
// Each is as large as a window or a whole recurrent state.
constexpr int stored_checkpoints = 3;

std::string in_mebibytes(uint64_t bytes) {
    constexpr uint64_t mebibyte = uint64_t{1} << 20U;
    return std::to_string((bytes + mebibyte - 1) / mebibyte) + " MiB";
}

bool holds_all_of(const Transcript& stored, const Transcript& live) {
    return stored.identity.lineage == live.identity.lineage && stored.identity.adapters == live.identity.adapters &&
           common_prefix_length(stored.tokens, live.tokens) == live.length() &&
           (stored.length() > live.length() || stored.exact >= live.exact);
}

} // namespace

Tiers::Tiers(const Model& model, SequencePool& pool, CostMeter& meter, const CacheOptions& options, uint64_t ram_budget)
    : runner_(*model.runner), is_rewindable_(runner_.shape().kind == MemoryKind::rewindable), pool_(pool),
      meter_(meter), ram_budget_(ram_budget) {
    if (!options.folder.empty() && options.disk_bytes != 0 && options.reuse != Reuse::none) {
        disk_ = std::make_unique<DiskTier>(options, model.facts.state_key, *model.vocabulary);
    }
}

Tiers::Outgoing Tiers::describe(SequenceId id) {
    auto snapshot = std::make_shared<Snapshot>(Snapshot{pool_.transcript(id), {}});
    const int length = pool_.length(id);
    for (int begin = 0, end = 0; begin < length; begin = end) {
        end = is_rewindable_ ? end_of_piece(pool_.tokens(id), begin) : length;
        snapshot->pieces.push_back({end, false, Landmark::none, runner_.saved_size(id, begin, end)});
    }
    const int cell_pieces = count(snapshot->pieces);
    Checkpoints checkpoints = pool_.checkpoints(id);
    checkpoints.thin_to(stored_checkpoints, length);
    for (const Checkpoint& checkpoint : checkpoints.list()) {
        snapshot->pieces.push_back({checkpoint.length, true, checkpoint.landmark, checkpoint.state->size()});
    }
    return {snapshot, [this, id, pieces = snapshot->pieces, cell_pieces, checkpoints](int index) {
                if (index >= cell_pieces) {
                    return checkpoints.list().at(index - cell_pieces).state;
                }
                runner_.pulse.beat();
                const int begin = index > 0 ? pieces[index - 1].end : 0;
                return std::make_shared<const State>(runner_.save(id, begin, pieces[index].end));
            }};
}

bool Tiers::is_held(const Transcript& transcript) {
    const std::vector<Stored> all = stored();
    return std::any_of(all.begin(), all.end(), [&](const Stored& each) {
        const bool is_numbered = each.in_ram && each.in_ram->slot != no_slot;
        return !is_numbered && holds_all_of(each.snapshot->transcript, transcript);
    });
}

void Tiers::keep(SequenceId id) noexcept try {
    const Transcript& transcript = pool_.transcript(id);
    if (transcript.length() < least_tokens_kept || is_held(transcript)) {
        return;
    }
    const Outgoing outgoing = describe(id);
    const uint64_t bytes = outgoing.snapshot->bytes();
    const Costs& costs = meter_.costs();
    if (2 * static_cast<double>(bytes) * costs.copied_byte > transcript.length() * costs.read_token) {
        return;
    }
    forget(transcript.identity.lineage);
    if (!disk_ && is_outweighed({outgoing.snapshot, {}, no_slot, pool_.last_used(id)})) {
        return;
    }
    if (!make_room(bytes)) {
        write_from_pool(id, /*last_chance=*/false, nullptr);
        return;
    }
    add_to_ram(id, outgoing, no_slot);
    // Those next in line are written now, so that they can go without a wait when the time comes.
    uint64_t held = ram_.bytes();
    for (const RamTier::Handle& entry : ram_.least_valued_first(pool_.now())) {
        if (std::exchange(held, held - entry->snapshot->bytes()) > ram_budget_ - (ram_budget_ / 4)) {
            write_from_ram(*entry, /*last_chance=*/false);
        }
    }
} catch (const std::exception&) { // NOLINT(bugprone-empty-catch): it is read again when it is wanted
}

// Whether room for it would cost one that is worth more.
bool Tiers::is_outweighed(const RamTier::Entry& newcomer) const {
    const auto stays = [&](const RamTier::Entry& entry) {
        return !entry.can_go() || entry.worth(pool_.now()) > newcomer.worth(pool_.now());
    };
    return ram_.bytes_where(stays) + newcomer.snapshot->bytes() > ram_budget_;
}

void Tiers::add_to_ram(SequenceId id, const Outgoing& outgoing, int slot) {
    const auto started = Clock::now();
    RamTier::Entry entry{outgoing.snapshot, {}, slot, pool_.last_used(id)};
    for (int index = 0; index < count(entry.snapshot->pieces); ++index) {
        entry.states.push_back(outgoing.pieces(index));
    }
    meter_.note_transfer(entry.snapshot->bytes(), seconds_between(started, Clock::now()), /*from_disk=*/false);
    ram_.add(std::move(entry));
}

void Tiers::forget(uint64_t lineage) {
    ram_.remove_where([lineage](const RamTier::Entry& entry) {
        return entry.can_go() && entry.snapshot->transcript.identity.lineage == lineage;
    });
}

bool Tiers::make_room(uint64_t bytes) {
    if (ram_.bytes_where([](const RamTier::Entry& entry) { return !entry.can_go(); }) + bytes > ram_budget_) {
        return false;
    }
    while (ram_.bytes() + bytes > ram_budget_) {
        const RamTier::Handle victim = ram_.least_valued_first(pool_.now()).front();
        write_from_ram(*victim, /*last_chance=*/false);
        ram_.remove_where([&](const RamTier::Entry& entry) { return &entry == victim.get(); });
    }
    if (disk_ && ram_.bytes() + disk_->queued_bytes() + bytes > ram_budget_) {
        disk_->wait_for_writes();
    }
    return true;
}

// Memory that cannot be rewound comes in one piece, which is too large to leave out of the budget.
bool Tiers::make_room_in_transit(const Snapshot& snapshot) {
    return is_rewindable_ || make_room(snapshot.pieces.front().bytes);
}

int Tiers::unwritten_tokens(const Transcript& transcript) {
    int unwritten = transcript.length();
    for (const auto& snapshot : disk_->snapshots()) {
        if (snapshot->transcript.identity.adapters != transcript.identity.adapters) {
            continue;
        }
        const int common = common_prefix_length(snapshot->transcript.tokens, transcript.tokens);
        int resumable = is_rewindable_ ? common : 0;
        for (const StatePiece& piece : snapshot->pieces) {
            resumable = std::max(resumable, piece.end <= common ? piece.end : 0);
        }
        const uint64_t lineage = transcript.identity.lineage;
        const bool is_earlier_version = snapshot->transcript.identity.lineage == lineage && !disk_->has_missed(lineage);
        unwritten =
            std::min({unwritten, transcript.length() - resumable, is_earlier_version ? transcript.unsaved : unwritten});
    }
    return unwritten;
}

bool Tiers::is_worth_writing(const Transcript& transcript, bool last_chance) {
    const int unwritten = disk_ ? unwritten_tokens(transcript) : 0;
    return (unwritten >= tokens_worth_a_file || unwritten * meter_.costs().read_token >= seconds_worth_a_file) &&
           (last_chance || unwritten >= transcript.length() / new_share_divisor);
}

void Tiers::write_from_ram(RamTier::Entry& entry, bool last_chance) {
    if (!is_worth_writing(entry.snapshot->transcript, last_chance)) {
        return;
    }
    // The writer's thread reads its own copy of the books.
    if (disk_->write(std::make_shared<Snapshot>(*entry.snapshot), [&](int index) { return entry.states[index]; })) {
        entry.snapshot->transcript.unsaved = 0;
    }
}

void Tiers::write_from_pool(SequenceId id, bool last_chance, const std::function<bool()>& should_stop) {
    if (!is_worth_writing(pool_.transcript(id), last_chance)) {
        return;
    }
    const Outgoing outgoing = describe(id);
    const auto one_at_a_time = [&](int index) {
        return disk_->wait_for_writes(should_stop) ? outgoing.pieces(index) : nullptr;
    };
    if (make_room_in_transit(*outgoing.snapshot) && disk_->write(outgoing.snapshot, one_at_a_time)) {
        pool_.note_saved(id);
        disk_->wait_for_writes(should_stop);
    }
}

void Tiers::write_all(bool last_chance, const std::function<bool()>& should_stop) noexcept try {
    if (!disk_) {
        return;
    }
    // The conversations in use come first, in case a budget runs out.
    for (const SequenceId id : pool_.current()) {
        if (!is_held(pool_.transcript(id))) {
            write_from_pool(id, last_chance, should_stop);
        }
        disk_->spare(pool_.transcript(id).identity.lineage);
    }
    const std::vector<RamTier::Handle> order = ram_.least_valued_first(pool_.now());
    for (auto entry = order.rbegin(); entry != order.rend() && disk_->wait_for_writes(should_stop); ++entry) {
        write_from_ram(**entry, last_chance);
        disk_->spare((*entry)->snapshot->transcript.identity.lineage);
    }
    disk_->spare_none();
    disk_->wait_for_writes(should_stop);
} catch (const std::exception&) { // NOLINT(bugprone-empty-catch): it is read again when it is wanted
}

StateSize Tiers::size_of(SequenceId id) {
    return {pool_.length(id), describe(id).snapshot->bytes()};
}

void Tiers::save_slot(int slot, SequenceId id) {
    const Outgoing outgoing = describe(id);
    const uint64_t bytes = outgoing.snapshot->bytes();
    // To go on from here later is to branch, and must not replace what the conversation has become.
    outgoing.snapshot->transcript.identity.lineage = 0;
    const uint64_t others =
        ram_.bytes_where([slot](const RamTier::Entry& entry) { return entry.slot != no_slot && entry.slot != slot; });
    if (others + bytes > ram_budget_) {
        throw InvalidArgument("slot", "the state takes " + in_mebibytes(bytes) + ", and the cache's RAM budget has " +
                                          in_mebibytes(ram_budget_ - others) + " left for it");
    }
    ram_.remove_where([slot](const RamTier::Entry& entry) { return entry.slot == slot; });
    make_room(bytes);
    add_to_ram(id, outgoing, slot);
}

void Tiers::export_state(SequenceId id, uint64_t key, const ByteSink& sink) {
    const Outgoing outgoing = describe(id);
    outgoing.snapshot->transcript.identity.lineage = 0; // as for a slot
    StateWriter writer(sink, key, *outgoing.snapshot);
    for (int index = 0; index < count(outgoing.snapshot->pieces); ++index) {
        writer.add(*outgoing.pieces(index));
    }
}

std::optional<Tiers::Stored> Tiers::slot(int slot) const {
    for (const RamTier::Handle& entry : ram_.entries()) {
        if (entry->slot == slot) {
            return Stored{entry->snapshot, entry, {}};
        }
    }
    return std::nullopt;
}

void Tiers::clear_slots() {
    ram_.remove_where([](const RamTier::Entry& entry) { return entry.slot != no_slot; });
}

} // namespace kcpp
