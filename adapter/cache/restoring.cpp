// The part of Tiers that brings a conversation back into the pool.
#include "adapter/cache/tiers.h"

namespace kcpp {
namespace {

// How many of the first `most` tokens lie in whole pieces.
int in_whole_pieces(const Tokens& tokens, int most) {
    int length = 0;
    while (length + piece_tokens <= most && end_of_piece(tokens, length) <= most) {
        length = end_of_piece(tokens, length);
    }
    return length;
}

} // namespace

std::vector<Tiers::Stored> Tiers::stored() {
    std::vector<Stored> all;
    for (const RamTier::Handle& entry : ram_.entries()) {
        all.push_back({entry->snapshot, entry, {}});
    }
    if (!disk_) {
        return all;
    }
    for (const DiskTier::Entry& entry : disk_->entries()) {
        // It may have been written with more memory than there is now.
        const StatePiece& first = entry.snapshot->pieces.front();
        if (is_rewindable_ || (first.end <= runner_.shape().cells && first.bytes <= ram_budget_)) {
            all.push_back({entry.snapshot, nullptr, entry});
        }
    }
    return all;
}

Offer Tiers::offer(const Stored& stored) const {
    const Snapshot& snapshot = *stored.snapshot;
    Offer offer;
    offer.transcript = &snapshot.transcript;
    offer.is_rewindable = is_rewindable_;
    for (const StatePiece& piece : snapshot.pieces) {
        if (piece.is_checkpoint) {
            offer.checkpoints.push_back(piece.end);
        }
    }
    offer.shortest_cut = is_rewindable_ ? 0 : snapshot.transcript.length();
    offer.can_shift = runner_.shape().can_shift;
    const Costs& costs = meter_.costs();
    offer.restore_seconds =
        static_cast<double>(snapshot.bytes()) * (costs.copied_byte + (stored.in_ram ? 0 : costs.disk_byte));
    return offer;
}

SequenceId Tiers::restore(const Stored& stored, int length) {
    // Making room in the pool sends others down to RAM, and they must not push this one out.
    if (stored.in_ram) {
        const auto unpin = [](RamTier::Entry* entry) { entry->is_being_restored = false; };
        const std::unique_ptr<RamTier::Entry, decltype(unpin)> pinned(stored.in_ram.get(), unpin);
        pinned->is_being_restored = true;
        const SequenceId id = take_with_shared_start(stored.snapshot->transcript, length);
        restore_pieces(id, *stored.snapshot, length, [&](int index) { return stored.in_ram->states[index]; });
        return id;
    }
    try {
        // Another process may have replaced the file, so the books come from what is open now.
        StateFileReader reader = disk_->open(stored.on_disk);
        const SequenceId id = take_with_shared_start(reader.snapshot().transcript, length);
        bool is_damaged = false;
        restore_pieces(id, reader.snapshot(), length, [&](int index) -> SharedState {
            if (index == 0 && !make_room_in_transit(reader.snapshot())) {
                return nullptr;
            }
            try {
                const auto started = Clock::now();
                auto piece = std::make_shared<const State>(reader.piece(index));
                meter_.note_transfer(piece->size(), seconds_between(started, Clock::now()), /*from_disk=*/true);
                return piece;
            } catch (const BadStateFile&) {
                is_damaged = true;
                return nullptr;
            }
        });
        if (is_damaged) {
            disk_->remove(stored.on_disk);
        }
        return id;
    } catch (const UnopenedStateFile&) {
        return no_sequence;
    } catch (const BadStateFile&) {
        disk_->remove(stored.on_disk);
        return no_sequence;
    }
}

SequenceId Tiers::import_state(StateFileReader& reader) {
    const Snapshot& snapshot = reader.snapshot();
    // Damage must be told, and must cost the pool nothing, so every piece is checked before any is used.
    for (int index = 0; index < count(snapshot.pieces); ++index) {
        reader.piece(index);
    }
    const int length = snapshot.transcript.length();
    const SequenceId id = take_with_shared_start(snapshot.transcript, length);
    restore_pieces(id, snapshot, length, [&](int index) { return std::make_shared<const State>(reader.piece(index)); });
    return id;
}

SequenceId Tiers::take_with_shared_start(const Transcript& saved, int length) {
    SequenceId lender = no_sequence;
    int lent = 0;
    for (SequenceId id = 0; is_rewindable_ && id < pool_.size(); ++id) {
        const bool is_alike = pool_.transcript(id).identity.adapters == saved.identity.adapters;
        const int common = is_alike ? common_prefix_length(pool_.tokens(id), saved.tokens) : 0;
        const int usable = in_whole_pieces(saved.tokens, std::min({common, pool_.transcript(id).exact, length}));
        lender = usable > lent ? id : lender;
        lent = std::max(lent, usable);
    }
    // What the pool still has of this very version needs no second copy.
    for (SequenceId id = 0; id < pool_.size(); ++id) {
        const Transcript& live = pool_.transcript(id);
        if (live.identity.lineage == saved.identity.lineage && live.identity.adapters == saved.identity.adapters &&
            common_prefix_length(live.tokens, saved.tokens) == live.length()) {
            pool_.outdate(id);
        }
    }
    const SequenceId id = pool_.take(lender, lent, /*in_place=*/false);
    pool_.identify(id, saved.identity);
    return id;
}

// Releases the sequence, with as much as could be restored.
void Tiers::restore_pieces(SequenceId id, const Snapshot& snapshot, int length, const DiskTier::PieceSource& pieces) {
    try {
        for (int index = 0; index < count(snapshot.pieces); ++index) {
            const StatePiece& piece = snapshot.pieces[index];
            const bool is_wanted =
                piece.is_checkpoint ? piece.end <= pool_.length(id) && pool_.make_room_for_checkpoint(id, piece.bytes)
                                    : piece.end > pool_.length(id) && pool_.length(id) < length;
            if (!is_wanted) {
                continue;
            }
            if (!piece.is_checkpoint && !pool_.make_room(piece.end - pool_.length(id))) {
                break;
            }
            const SharedState state = pieces(index);
            if (!state || (!piece.is_checkpoint && !pool_.restore(id, snapshot.transcript, piece.end, *state))) {
                break;
            }
            if (piece.is_checkpoint) {
                pool_.add_checkpoint(id, {piece.end, piece.landmark, state});
            }
        }
    } catch (const std::exception&) {
        pool_.rewind(id, 0);
    }
    if (is_rewindable_) {
        pool_.rewind(id, length);
    }
    pool_.release(id);
}

} // namespace kcpp
