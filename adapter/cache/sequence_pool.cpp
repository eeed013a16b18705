#include "adapter/cache/sequence_pool.h"

#include <algorithm>
#include <set>

namespace kcpp {
namespace {

// Removing cells scans the whole pool, so a growing reply takes them from an idle sequence in runs.
constexpr int least_cells_taken = 64;

} // namespace

int common_prefix_length(const Tokens& left, const Tokens& right) {
    return static_cast<int>(std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first - left.begin());
}

void SequencePool::Sequence::keep_first(int length) {
    tokens.resize(length);
    cells.resize(length);
    checkpoints.drop_after(length);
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

int SequencePool::Sequence::checkpoint_within(int length) const {
    const Checkpoint* checkpoint = checkpoints.latest_within(length);
    return checkpoint != nullptr ? checkpoint->length : 0;
}

SequencePool::SequencePool(Runner& runner, int sequences, size_t checkpoint_budget_bytes)
    : runner_(runner), sequences_(sequences), checkpoint_budget_bytes_(checkpoint_budget_bytes) {}

ReusePlan SequencePool::plan(const Tokens& tokens, int reusable) const {
    const bool rewindable = runner_.shape().kind == MemoryKind::rewindable;
    std::vector<Offer> offers;
    offers.reserve(sequences_.size());
    for (SequenceId id = 0; id < count(sequences_); ++id) {
        const Sequence& sequence = sequences_[id];
        const int common = std::min(common_prefix_length(sequence.tokens, tokens), reusable);
        const int by_fork = rewindable ? common : sequence.checkpoint_within(common);
        offers.push_back(
            {length(id), can_cut_at(id, common) ? common : by_fork, by_fork, sequence.busy, sequence.last_used});
    }
    return plan_reuse(offers);
}

int SequencePool::idle_sequences() const {
    const auto is_idle = [](const Sequence& sequence) { return !sequence.busy; };
    return static_cast<int>(std::count_if(sequences_.begin(), sequences_.end(), is_idle));
}

void SequencePool::acquire(const ReusePlan& plan) {
    if (plan.target == plan.source) {
        rewind(plan.target, plan.keep);
    } else {
        clear(plan.target);
        if (plan.keep > 0) {
            fork(plan);
        }
    }
    sequences_.at(plan.target).busy = true;
    sequences_.at(plan.target).last_used = ++uses_;
}

void SequencePool::release(SequenceId id) {
    sequences_.at(id).busy = false;
    sequences_.at(id).last_used = ++uses_;
}

void SequencePool::fork(const ReusePlan& plan) {
    runner_.copy(plan.source, plan.target, 0, plan.keep);
    sequences_.at(plan.target) = sequences_.at(plan.source);
    if (runner_.shape().kind == MemoryKind::rewindable) {
        sequences_[plan.target].keep_first(plan.keep);
    } else {
        // A shared recurrent state would be the source's latest, and shared window cells are never recycled.
        restore(plan.target, plan.keep);
    }
}

void SequencePool::record(const Batch& batch) {
    for (const BatchEntry& entry : batch) {
        Sequence& sequence = sequences_.at(entry.sequence);
        sequence.tokens.push_back(entry.token);
        sequence.cells.push_back(next_cell_++);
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
            restore(id, length(id));
        }
    }
}

bool SequencePool::can_cut_at(SequenceId id, int length) const {
    const MemoryShape& shape = runner_.shape();
    if (shape.kind == MemoryKind::rewindable || length == this->length(id)) {
        return true;
    }
    return shape.kind == MemoryKind::window && runner_.span(id).begin <= std::max(0, length - shape.window + 1);
}

void SequencePool::rewind(SequenceId id, int length) {
    if (length <= 0) {
        clear(id);
    } else if (length >= this->length(id)) {
        return;
    } else if (can_cut_at(id, length) && runner_.remove(id, length, to_the_end)) {
        sequences_.at(id).keep_first(length);
    } else {
        restore(id, length);
    }
}

void SequencePool::restore(SequenceId id, int length) {
    Sequence& sequence = sequences_.at(id);
    const Checkpoint* checkpoint = sequence.checkpoints.latest_within(length);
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

void SequencePool::checkpoint(SequenceId id, bool ends_prompt) {
    auto state = std::make_shared<const State>(runner_.save_checkpoint(id));
    sequences_.at(id).checkpoints.add({length(id), ends_prompt, std::move(state)});
    sequences_.at(id).last_used = ++uses_;
    enforce_checkpoint_budget();
}

void SequencePool::enforce_checkpoint_budget() {
    while (true) {
        std::set<const State*> counted;
        size_t bytes = 0;
        Sequence* oldest = nullptr;
        for (Sequence& sequence : sequences_) {
            for (const Checkpoint& checkpoint : sequence.checkpoints.list()) {
                bytes += counted.insert(checkpoint.state.get()).second ? checkpoint.state->size() : 0;
                oldest = oldest == nullptr || sequence.last_used < oldest->last_used ? &sequence : oldest;
            }
        }
        // One is kept whatever it takes, or every turn of a lone chat would be read from the start.
        if (oldest == nullptr || counted.size() == 1 || bytes <= checkpoint_budget_bytes_) {
            return;
        }
        oldest->checkpoints.drop_least_useful();
    }
}

int SequencePool::cells_of(bool only_busy) const {
    int cells = 0;
    for (auto sequence = sequences_.begin(); sequence != sequences_.end(); ++sequence) {
        if (only_busy && !sequence->busy) {
            continue;
        }
        int counted_already = 0;
        for (auto earlier = sequences_.begin(); earlier != sequence; ++earlier) {
            if (!only_busy || earlier->busy) {
                counted_already = std::max(counted_already, sequence->cells_shared_with(*earlier));
            }
        }
        cells += count(sequence->cells) - counted_already;
    }
    return cells;
}

int SequencePool::busy_cells_kept_by(const ReusePlan& plan) const {
    int shared = 0;
    for (const Sequence& sequence : sequences_) {
        if (sequence.busy && plan.keep > 0) {
            shared = std::max(shared, sequence.cells_shared_with(sequences_.at(plan.source)));
        }
    }
    return std::min(shared, plan.keep);
}

SequenceId SequencePool::least_recently_used() const {
    SequenceId oldest = no_sequence;
    for (SequenceId id = 0; id < count(sequences_); ++id) {
        if (!sequences_[id].busy && length(id) > 0 &&
            (oldest == no_sequence || sequences_[id].last_used < sequences_[oldest].last_used)) {
            oldest = id;
        }
    }
    return oldest;
}

bool SequencePool::make_room(int cells) {
    while (true) {
        const int lacking = used_cells() + cells - runner_.shape().cells;
        const SequenceId victim = least_recently_used();
        if (lacking <= 0 || victim == no_sequence) {
            return lacking <= 0;
        }
        int shared = 0;
        for (SequenceId id = 0; id < count(sequences_); ++id) {
            shared = std::max(shared, id == victim ? 0 : sequences_[victim].cells_shared_with(sequences_[id]));
        }
        // With no cell of its own it frees none, but it would keep the other owners from freeing theirs.
        const int own = length(victim) - shared;
        rewind(victim, own == 0 ? 0 : length(victim) - std::min(own, std::max(lacking, least_cells_taken)));
    }
}

bool SequencePool::evict_one() {
    const SequenceId victim = least_recently_used();
    if (victim != no_sequence) {
        clear(victim);
    }
    return victim != no_sequence;
}

} // namespace kcpp
