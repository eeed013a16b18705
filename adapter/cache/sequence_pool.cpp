#include "adapter/cache/sequence_pool.h"

#include "adapter/runner/capacity.h"

#include <set>

namespace kcpp {
namespace {

// Removing cells scans the whole pool, so a growing reply takes them from an idle sequence in runs.
constexpr int least_cells_taken = 64;

} // namespace

void SequencePool::Sequence::keep_first(int length) {
    transcript.keep_first(length);
    cells.resize(length);
    checkpoints.drop_after(length);
    undo = undo.length <= length ? undo : Checkpoint{};
}

int SequencePool::Sequence::cells_shared_with(const Sequence& other) const {
    int shared = 0;
    for (int limit = std::min(count(cells), count(other.cells)); shared < limit;) {
        const int middle = (shared + limit) / 2;
        if (cells[middle] == other.cells[middle]) {
            shared = middle + 1;
        } else {
            limit = middle;
        }
    }
    return shared;
}

SequencePool::SequencePool(Runner& runner, CheckpointLimits limits, std::function<void(SequenceId)> before_loss)
    : runner_(runner), sequences_(runner.shape().sequences / ids_per_conversation(runner.shape().kind)),
      limits_(limits), before_loss_(std::move(before_loss)) {}

int SequencePool::idle_sequences() const {
    const auto is_idle = [](const Sequence& sequence) { return !sequence.busy; };
    return static_cast<int>(std::count_if(sequences_.begin(), sequences_.end(), is_idle));
}

Offer SequencePool::offer(SequenceId id) const {
    Offer offer;
    offer.transcript = &transcript(id);
    offer.is_rewindable = runner_.shape().kind == MemoryKind::rewindable;
    for (const Checkpoint& checkpoint : checkpoints(id).list()) {
        offer.checkpoints.push_back(checkpoint.length);
    }
    offer.shortest_cut = shortest_cut(id);
    offer.can_shift = runner_.shape().can_shift;
    offer.busy = sequences_[id].busy;
    offer.shared = shared_cells(id);
    return offer;
}

std::vector<SequenceId> SequencePool::current() const {
    std::vector<SequenceId> ids;
    for (SequenceId id = 0; id < size(); ++id) {
        if (length(id) > 0 && !sequences_[id].outdated) {
            ids.push_back(id);
        }
    }
    std::sort(ids.begin(), ids.end(), [this](SequenceId left, SequenceId right) {
        return sequences_[left].last_used > sequences_[right].last_used;
    });
    return ids;
}

SequenceId SequencePool::take(SequenceId source, int keep, bool in_place) {
    const SequenceId id = in_place ? source : least_valued(/*even_empty=*/true, source);
    if (id == no_sequence) {
        throw std::logic_error("no sequence is idle");
    }
    if (in_place && length(id) - keep <= disposable_tail) {
        rewind(id, keep);
    } else {
        give_up(id, in_place ? keep : 0);
    }
    Sequence& sequence = sequences_[id];
    if (!in_place && keep > 0) {
        runner_.copy(source, id, 0, keep);
        sequence.transcript = transcript(source);
        sequence.cells = sequences_[source].cells;
        sequence.checkpoints = checkpoints(source);
        if (runner_.shape().kind == MemoryKind::rewindable) {
            sequence.keep_first(keep);
        } else {
            // A shared recurrent state would be the source's latest, and shared window cells are never recycled.
            return_to_checkpoint(id, keep);
        }
    }
    sequence.busy = true;
    sequence.outdated = false;
    sequence.last_used = ++uses_;
    return id;
}

void SequencePool::identify(SequenceId id, const Identity& identity) {
    sequences_.at(id).transcript.identity = identity;
}

void SequencePool::release(SequenceId id) {
    if (cuts_segment(tokens(id), length(id))) {
        std::deque<Parked> parked = std::exchange(sequences_[id].parked, {});
        rewind(id, whole_before(tokens(id), length(id)));
        sequences_[id].parked = std::move(parked);
    }
    close_gaps(id);
    sequences_.at(id).busy = false;
    sequences_.at(id).undo = {};
    sequences_.at(id).last_used = ++uses_;
}

void SequencePool::outdate_lineage(uint64_t lineage) {
    for (Sequence& sequence : sequences_) {
        sequence.outdated = sequence.outdated || sequence.transcript.identity.lineage == lineage;
    }
}

void SequencePool::record(const Batch& batch) {
    for (const BatchEntry& entry : batch) {
        Sequence& sequence = sequences_.at(entry.sequence);
        sequence.transcript.append_read(entry.token);
        sequence.cells.push_back(next_cell_++);
        join_parked(entry.sequence);
    }
}

void SequencePool::discard_unrecorded(const Batch& batch) {
    std::set<SequenceId> touched;
    for (const BatchEntry& entry : batch) {
        touched.insert(entry.sequence);
    }
    for (const SequenceId id : touched) {
        if (runner_.shape().kind == MemoryKind::rewindable) {
            runner_.remove(id, length(id), to_the_end);
        } else {
            return_to_checkpoint(id, length(id));
        }
    }
}

int SequencePool::shortest_cut(SequenceId id) const {
    const MemoryShape& shape = runner_.shape();
    if (shape.kind != MemoryKind::window) {
        return shape.kind == MemoryKind::rewindable ? 0 : length(id);
    }
    const int first_held = runner_.span(id).begin;
    return first_held == 0 ? 0 : std::min(first_held + shape.window - 1, length(id));
}

void SequencePool::rewind(SequenceId id, int length) {
    length = length < this->length(id) ? whole_before(tokens(id), length) : length;
    const std::deque<Parked>& parked = sequences_.at(id).parked;
    if (!parked.empty() && parked.back().position + parked.back().text.length() > length) {
        runner_.remove(parking_of(id), 0, to_the_end);
        sequences_[id].parked.clear();
    }
    if (length <= 0) {
        clear(id);
    } else if (length >= this->length(id)) {
        return;
    } else if (length >= shortest_cut(id) && runner_.remove(id, length, to_the_end)) {
        sequences_.at(id).keep_first(length);
    } else {
        return_to_checkpoint(id, length);
    }
}

bool SequencePool::prepare_undo(SequenceId id) {
    Checkpoint& undo = sequences_.at(id).undo;
    if (runner_.shape().kind != MemoryKind::recurrent || undo.length == length(id)) {
        return false;
    }
    undo = {}; // so that two are never held
    undo = {length(id), Landmark::none, std::make_shared<const State>(runner_.save_checkpoint(id))};
    return true;
}

void SequencePool::take_back(SequenceId id, int tokens) {
    const int kept = length(id) - tokens;
    if (tokens > 0 && tokens <= runner_.shape().rollback && runner_.remove(id, kept, to_the_end)) {
        sequences_.at(id).keep_first(kept);
    } else {
        rewind(id, kept);
    }
}

void SequencePool::return_to_checkpoint(SequenceId id, int length) {
    Sequence& sequence = sequences_.at(id);
    const Checkpoint* checkpoint = sequence.checkpoints.latest_within(length);
    if (sequence.undo.length <= length && sequence.undo.length > (checkpoint != nullptr ? checkpoint->length : 0)) {
        checkpoint = &sequence.undo;
    }
    if (checkpoint != nullptr && runner_.restore_checkpoint(id, *checkpoint->state) &&
        runner_.remove(id, checkpoint->length, to_the_end)) {
        sequence.keep_first(checkpoint->length);
    } else {
        clear(id);
    }
}

void SequencePool::clear(SequenceId id) {
    runner_.remove(id, 0, to_the_end);
    sequences_.at(id).keep_first(0);
}

void SequencePool::give_up(SequenceId id, int kept) {
    if (length(id) > kept && !sequences_[id].outdated) {
        before_loss_(id);
    }
    rewind(id, kept);
}

bool SequencePool::restore(SequenceId id, const Transcript& saved, int end, const State& state) {
    const int begin = length(id);
    runner_.pulse.beat();
    // The books count the main pool, but a sliding window has a smaller one of its own.
    while (!runner_.restore(id, state)) {
        if (runner_.shape().kind != MemoryKind::window || !evict_one()) {
            return false;
        }
    }
    Transcript& transcript = sequences_[id].transcript;
    transcript.append_from(saved, begin, end);
    transcript.exact = std::max(transcript.exact, std::min(saved.exact, end));
    transcript.unsaved = std::min(saved.unsaved, end);
    renumber_cells(id, begin, end);
    return true;
}

void SequencePool::renumber_cells(SequenceId id, int begin, int end) {
    std::vector<uint64_t>& cells = sequences_[id].cells;
    cells.resize(length(id));
    std::generate(cells.begin() + begin, cells.begin() + end, [this] { return next_cell_++; });
}

void SequencePool::checkpoint(SequenceId id, Landmark landmark) {
    if (cuts_segment(tokens(id), length(id))) {
        return;
    }
    sequences_.at(id).last_used = ++uses_;
    const std::vector<Checkpoint>& held = checkpoints(id).list();
    // The only one that there is room for is the one at the prompt's end.
    const bool is_needed = landmark == Landmark::prompt_end || held.empty();
    const size_t bytes = runner_.checkpoint_size(id);
    if ((is_needed || (limits_.each > 1 && 2 * bytes <= limits_.bytes)) && make_room_for_checkpoint(id, bytes)) {
        add_checkpoint(id, {length(id), landmark, std::make_shared<const State>(runner_.save_checkpoint(id))});
    }
}

bool SequencePool::make_room_for_checkpoint(SequenceId id, size_t bytes) {
    if (limits_.each == 0) {
        return false;
    }
    sequences_.at(id).checkpoints.thin_to(limits_.each - 1, length(id));
    while (checkpoint_bytes() + bytes > limits_.bytes) {
        // Every conversation's last checkpoint is worth more than any conversation's second.
        const auto order = [](const Sequence& sequence) {
            const size_t held = sequence.checkpoints.list().size();
            return std::tuple(held == 0, !sequence.outdated, held == 1, sequence.last_used);
        };
        Sequence& victim =
            *std::min_element(sequences_.begin(), sequences_.end(),
                              [&](const Sequence& left, const Sequence& right) { return order(left) < order(right); });
        // One is kept whatever it takes, or every turn of a lone chat would be read from the start.
        if (victim.checkpoints.list().empty()) {
            break;
        }
        victim.checkpoints.thin_to(count(victim.checkpoints.list()) - 1, victim.transcript.length());
    }
    return true;
}

void SequencePool::add_checkpoint(SequenceId id, Checkpoint checkpoint) {
    sequences_.at(id).checkpoints.add(std::move(checkpoint));
}

size_t SequencePool::checkpoint_bytes() const {
    std::set<const State*> counted;
    size_t bytes = 0;
    for (const Sequence& sequence : sequences_) {
        for (const Checkpoint& checkpoint : sequence.checkpoints.list()) {
            bytes += counted.insert(checkpoint.state.get()).second ? checkpoint.state->size() : 0;
        }
    }
    return bytes;
}

int SequencePool::cells_of(bool only_busy) const {
    int cells = 0;
    for (SequenceId id = 0; id < size(); ++id) {
        if (only_busy && !sequences_[id].busy) {
            continue;
        }
        int counted_already = 0;
        for (SequenceId earlier = 0; earlier < id; ++earlier) {
            if (!only_busy || sequences_[earlier].busy) {
                counted_already = std::max(counted_already, sequences_[id].cells_shared_with(sequences_[earlier]));
            }
        }
        cells += length(id) - counted_already + parked_tokens(id);
    }
    return cells;
}

int SequencePool::shared_cells(SequenceId id, bool only_busy) const {
    int shared = 0;
    for (SequenceId other = 0; other < size(); ++other) {
        if (only_busy ? sequences_[other].busy : other != id) {
            shared = std::max(shared, sequences_.at(id).cells_shared_with(sequences_[other]));
        }
    }
    return shared;
}

SequenceId SequencePool::least_valued(bool even_empty, SequenceId except) const {
    SequenceId least = no_sequence;
    std::tuple<bool, bool, double> least_value;
    for (SequenceId id = 0; id < size(); ++id) {
        const Sequence& sequence = sequences_[id];
        if (sequence.busy || id == except || (length(id) == 0 && !even_empty)) {
            continue;
        }
        const auto age = static_cast<double>(uses_ - sequence.last_used);
        const std::tuple value(length(id) > 0, length(id) > 0 && !sequence.outdated,
                               worth_keeping(length(id) - shared_cells(id), age));
        if (least == no_sequence || value < least_value) {
            least = id;
            least_value = value;
        }
    }
    return least;
}

bool SequencePool::make_room(int cells) {
    for (int lacking = 0; (lacking = used_cells() + cells - runner_.shape().cells) > 0;) {
        const SequenceId victim = least_valued(/*even_empty=*/false);
        if (victim == no_sequence) {
            return false;
        }
        // With no cell of its own it frees none, but it would keep the other owners from freeing theirs.
        const int own = length(victim) - shared_cells(victim);
        give_up(victim, own == 0 ? 0 : length(victim) - std::min(own, std::max(lacking, least_cells_taken)));
    }
    return true;
}

bool SequencePool::evict_one() {
    const SequenceId victim = least_valued(/*even_empty=*/false);
    if (victim != no_sequence) {
        give_up(victim, 0);
    }
    return victim != no_sequence;
}

} // namespace kcpp
