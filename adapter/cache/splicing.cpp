// The part of SequencePool that changes the middle of a sequence. The runner grows one only at its end, so what
// follows a gap waits on a second id until the gap has been read.
#include "adapter/cache/sequence_pool.h"

namespace kcpp {
namespace {

// A smaller step reads too slowly to be worth it.
constexpr int least_refreshed = 32;

} // namespace

bool SequencePool::splice(SequenceId id, int keep, const std::vector<Move>& moves) {
    if (!unshare(id, moves.front().from)) {
        rewind(id, keep);
        return false;
    }
    Sequence& sequence = sequences_.at(id);
    const SequenceId parking = parking_of(id);
    for (const Move& move : moves) {
        runner_.copy(id, parking, move.from, move.from + move.length);
        Transcript& text = sequence.parked.emplace_back(Parked{move.to, {}}).text;
        text.append_from(sequence.transcript, move.from, move.from + move.length);
        for (int32_t& staleness : text.staleness) {
            staleness += move.changed;
        }
    }
    const int unsaved = sequence.transcript.unsaved;
    runner_.remove(id, keep, to_the_end);
    sequence.keep_first(keep);
    sequence.transcript.unsaved = unsaved;

    // In this order no run lands on one that has yet to move.
    const auto shift = [&](const Move& move) {
        runner_.shift(parking, move.from, move.from + move.length, move.to - move.from);
    };
    for (const Move& move : moves) {
        if (move.to < move.from) {
            shift(move);
        }
    }
    for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
        if (move->to > move->from) {
            shift(*move);
        }
    }
    join_parked(id);
    return true;
}

// A shift moves a cell for all its owners. Going backwards keeps what is shared at the start, even after a failure.
bool SequencePool::unshare(SequenceId id, int begin) {
    for (int end = 0; (end = shared_cells(id)) > begin;) {
        const int first = std::max(begin, end - piece_tokens);
        if (!make_room(end - first)) {
            return shared_cells(id) <= begin;
        }
        // The room may have come from the other owners.
        if (shared_cells(id) < end) {
            continue;
        }
        const State state = runner_.save(id, first, end);
        runner_.remove(id, first, end);
        if (!runner_.restore(id, state)) {
            rewind(id, first);
            return false;
        }
        renumber_cells(id, first, end);
    }
    return true;
}

int SequencePool::parked_tokens(SequenceId id) const {
    int tokens = 0;
    for (const Parked& run : sequences_.at(id).parked) {
        tokens += run.text.length();
    }
    return tokens;
}

int SequencePool::next_parked(SequenceId id) const {
    const std::deque<Parked>& parked = sequences_.at(id).parked;
    return parked.empty() ? to_the_end : parked.front().position;
}

void SequencePool::join_parked(SequenceId id) {
    Sequence& sequence = sequences_[id];
    for (; next_parked(id) == length(id); sequence.parked.pop_front()) {
        const int begin = length(id);
        const Transcript& text = sequence.parked.front().text;
        sequence.transcript.append_from(text, 0, text.length());
        runner_.copy(parking_of(id), id, begin, length(id));
        runner_.remove(parking_of(id), begin, length(id));
        renumber_cells(id, begin, length(id));
    }
}

// A request that is stopped in a gap must not take the rest of its story with it.
void SequencePool::close_gaps(SequenceId id) {
    Sequence& sequence = sequences_.at(id);
    if (length(id) == 0) {
        rewind(id, 0); // nothing may be moved to the very start
    }
    while (!sequence.parked.empty()) {
        Parked& run = sequence.parked.front();
        const int gap = run.position - length(id);
        runner_.shift(parking_of(id), run.position, run.position + run.text.length(), -gap);
        run.position -= gap;
        sequence.transcript.identity.note_removal(length(id), gap);
        join_parked(id);
    }
}

int SequencePool::refresh(SequenceId id, int most, const std::function<bool()>& should_stop) {
    Sequence& sequence = sequences_.at(id);
    const int begin = sequence.transcript.exact;
    // Siblings would go on sharing cells in the middle. They can share the refreshed text instead.
    for (SequenceId other = 0; other < size(); ++other) {
        if (other != id && sequence.cells_shared_with(sequences_[other]) > begin) {
            give_up(other, begin);
        }
    }
    // The old cells stay until the new ones are whole.
    make_room(least_refreshed);
    const int limit = std::min(length(id), begin + std::min(most, runner_.shape().cells - used_cells()));
    Batch batch;
    for (int position = begin; position < limit && !is_media(tokens(id)[position]); ++position) {
        batch.push_back({tokens(id)[position], position, id, false});
    }
    const int end = begin + count(batch);
    if (batch.empty()) {
        return 0;
    }
    const SequenceId parking = parking_of(id);
    runner_.copy(id, parking, begin, to_the_end);
    runner_.remove(id, begin, to_the_end);
    const auto rejoin_from = [&](int position) {
        runner_.remove(id, position, to_the_end);
        runner_.copy(parking, id, position, to_the_end);
        runner_.remove(parking, 0, to_the_end);
    };
    bool is_done = false;
    try {
        is_done = runner_.decode(batch, should_stop) == DecodeResult::done;
    } catch (...) {
        rejoin_from(begin);
        throw;
    }
    rejoin_from(is_done ? end : begin);
    if (!is_done) {
        return 0;
    }
    renumber_cells(id, begin, end);
    std::fill(sequence.transcript.staleness.begin() + begin, sequence.transcript.staleness.begin() + end, 0);
    sequence.transcript.exact = end;
    return end - begin;
}

} // namespace kcpp
