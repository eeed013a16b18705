#include "adapter/scheduler/media_steps.h"

#include "adapter/scheduler/scheduler.h"

namespace kcpp {
namespace {

// The first cell from `begin` to `limit` whose segment is such, or else `limit`.
template <typename Such> int find_segment(const LaneText& text, int begin, int limit, const Such& is_such) {
    const Tokens& tokens = text.tokens();
    for (int position = begin; !text.media().empty() && position < limit;) {
        if (is_media(tokens[position]) && is_such(*text.media().cell_at(tokens, position).segment)) {
            return position;
        }
        position = whole_after(tokens, position + 1);
    }
    return limit;
}

// Has only its last tokens to read, and was left out of the last step.
bool is_kept_waiting(const Running& running, const SequencePool& pool) {
    return !running.rests && running.unread(pool) == count(running.lanes) && !running.is_in_batch();
}

} // namespace

int readable_with_text(const LaneText& text, int begin, int limit) {
    return find_segment(text, begin, limit,
                        [](const Segment& segment) { return !segment.is_encoded || segment.needs_own_step; });
}

void attach_segments(const LaneText& text, Batch& batch, int first_index) {
    PromptMedia::Cell cell{};
    for (auto entry = batch.begin() + first_index; entry != batch.end(); ++entry) {
        if (is_media(entry->token)) {
            if (!cell.segment || ++cell.row == cell.segment->cells) {
                cell = text.media().cell_at(text.tokens(), entry->position);
            }
            entry->segment = cell.segment.get();
            entry->row = cell.row;
        }
    }
}

Batch compose_segment_alone(std::vector<Running>& running, const SequencePool& pool, const MemoryShape& shape) {
    for (Running& reader : running) {
        for (int index = 0; index < count(reader.lanes) && !reader.rests; ++index) {
            const LaneText& text = reader.request->text(index);
            const Tokens& tokens = text.tokens();
            Lane& lane = reader.lanes[index];
            const int begin = pool.length(lane.sequence);
            const auto is_next = [](const Segment& segment) { return segment.is_encoded && segment.needs_own_step; };
            if (find_segment(text, begin, begin + 1, is_next) != begin) {
                continue;
            }
            // Replies get a step between any two of these.
            if (std::any_of(running.begin(), running.end(),
                            [&](const Running& other) { return &other != &reader && is_kept_waiting(other, pool); })) {
                return {};
            }
            for (Running& each : running) {
                std::for_each(each.lanes.begin(), each.lanes.end(), [](Lane& other) { other.chunk = 0; });
            }
            lane.first_index = 0;
            lane.chunk = std::min(whole_after(tokens, begin + 1) - begin, shape.batch_size);
            Batch batch;
            for (int position = begin; position < begin + lane.chunk; ++position) {
                batch.push_back({tokens[position], position, lane.sequence, position == count(tokens) - 1});
            }
            attach_segments(text, batch, 0);
            return batch;
        }
    }
    return {};
}

void Scheduler::encode_media() {
    if (!encoder_) {
        return;
    }
    std::vector<std::shared_ptr<Segment>> wanted;
    std::vector<Running*> wanted_by;
    bool all_wait = true;
    for (Running& running : running_) {
        bool waits = false;
        for (int lane = 0; lane < count(running.lanes); ++lane) {
            const LaneText& text = running.request->text(lane);
            const SequenceId sequence = running.lanes[lane].sequence;
            const int limit = std::min(count(text.tokens()), pool_.next_parked(sequence));
            const int next = find_segment(text, pool_.length(sequence), limit,
                                          [](const Segment& segment) { return !segment.is_encoded; });
            if (next < limit) {
                wanted.push_back(text.media().cell_at(text.tokens(), next).segment);
                wanted_by.push_back(&running);
                waits = waits || next == pool_.length(sequence);
            }
        }
        all_wait = all_wait && waits;
    }
    if (const auto failure = encoder_->work_on(wanted, all_wait)) {
        for (size_t index = 0; index < wanted.size(); ++index) {
            if (wanted[index] == failure->segment) {
                finish(*wanted_by[index], {FinishReason::error, failure->cause});
            }
        }
        forget_finished();
    }
}

} // namespace kcpp
