#include "adapter/scheduler/batching.h"

#include "adapter/scheduler/media_steps.h"

#include <algorithm>
#include <array>

namespace kcpp {
namespace {

struct Room {
    int entries;
    int outputs;
};

bool wants_logits(const Request& request, int lane, int position) {
    return position == count(request.tokens(lane)) - 1 || (lane == main_lane && request.scores_after(position));
}

// How far the lane can be read in the room that is left, which this takes from.
int take_chunk(const Running& running, int lane, const SequencePool& pool, Room& room) {
    const Request& request = *running.request;
    const std::map<int, Landmark>& stops = running.lanes[lane].stops;
    const int begin = pool.length(running.lanes[lane].sequence);
    const auto stop = stops.upper_bound(begin);
    const int limit = std::min({count(request.tokens(lane)), pool.next_parked(running.lanes[lane].sequence),
                                stop != stops.end() ? stop->first : to_the_end});
    int end = begin;
    for (const int ready = readable_with_text(request.text(lane), begin, limit); end < ready && room.entries > 0;
         ++end, --room.entries) {
        if (wants_logits(request, lane, end)) {
            if (room.outputs == 0) {
                break;
            }
            --room.outputs;
        }
    }
    return end;
}

void add_to_batch(Running& running, const SequencePool& pool, Room& room, Batch& batch) {
    const Request& request = *running.request;
    std::array<int, 2> ends{};
    bool all_reach_their_end = true;
    for (int lane = 0; lane < request.lanes(); ++lane) {
        ends.at(lane) = take_chunk(running, lane, pool, room);
        all_reach_their_end = all_reach_their_end && ends.at(lane) == count(request.tokens(lane));
    }
    for (int index = 0; index < request.lanes(); ++index) {
        Lane& lane = running.lanes[index];
        const Tokens& tokens = request.tokens(index);
        const int begin = pool.length(lane.sequence);
        // Guidance needs both lanes' logits from one step, so the first to arrive waits before its last token.
        const int end = std::min(ends.at(index), count(tokens) - (all_reach_their_end ? 0 : 1));
        lane.first_index = count(batch);
        lane.chunk = end - begin;
        for (int position = begin; position < end; ++position) {
            batch.push_back({tokens[position], position, lane.sequence, wants_logits(request, index, position)});
        }
        attach_segments(request.text(index), batch, lane.first_index);
    }
}

} // namespace

bool Running::is_in_batch() const {
    return std::any_of(lanes.begin(), lanes.end(), [](const Lane& lane) { return lane.chunk > 0; });
}

int Running::unread(const SequencePool& pool, int lane) const {
    const SequenceId sequence = lanes[lane].sequence;
    return count(request->tokens(lane)) - pool.length(sequence) - pool.parked_tokens(sequence);
}

int Running::unread(const SequencePool& pool) const {
    int tokens = 0;
    for (int lane = 0; lane < count(lanes); ++lane) {
        tokens += unread(pool, lane);
    }
    return tokens;
}

Batch compose_batch(std::vector<Running>& running, const SequencePool& pool, const MemoryShape& shape,
                    int chunk_beside_replies) {
    if (Batch alone = compose_segment_alone(running, pool, shape); !alone.empty()) {
        return alone;
    }
    // Replies come first, and then a short prompt does not wait behind a long one.
    std::vector<std::pair<int, Running*>> order;
    order.reserve(running.size());
    int writing_lanes = 0;
    for (Running& each : running) {
        if (each.rests) {
            std::for_each(each.lanes.begin(), each.lanes.end(), [](Lane& lane) { lane.chunk = 0; });
            continue;
        }
        const int backlog = each.unread(pool) - count(each.lanes);
        order.emplace_back(backlog, &each);
        writing_lanes += backlog == 0 ? count(each.lanes) : 0;
    }
    std::sort(order.begin(), order.end());

    Room room{shape.batch_size, shape.outputs};
    // A reply that rests waits for this step too.
    if (writing_lanes > 0 || order.size() < running.size()) {
        room.entries = std::min(room.entries, writing_lanes + chunk_beside_replies);
    }
    Batch batch;
    for (const auto& [backlog, each] : order) {
        // A shorter prompt ends in this step, and its first token should not wait for much of a longer one.
        if (!batch.empty() && backlog >= room.entries) {
            room.entries = std::min(room.entries, chunk_beside_replies);
        }
        add_to_batch(*each, pool, room, batch);
    }
    return batch;
}

} // namespace kcpp
