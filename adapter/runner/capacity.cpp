#include "adapter/runner/capacity.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr int default_context_size = 8192;
constexpr int spare_share_divisor = 16;

int sequences_for(int parallel_requests, MemoryKind kind) {
    // An id costs nothing in rewindable memory, so idle conversations get plenty. Elsewhere each holds a whole state.
    const int idle = kind == MemoryKind::rewindable ? 16 : 1;
    constexpr int negative_prompt = 1;
    return (parallel_requests + idle + negative_prompt) * ids_per_conversation(kind);
}

} // namespace

Capacity least_capacity(const LoadOptions& options, MemoryKind kind, int trained_context, bool has_position_table) {
    Capacity least;
    least.context_size = options.context_size;
    if (least.context_size == 0) {
        least.context_size = default_context_size;
        for (const int limit : {trained_context, options.pool_size}) {
            least.context_size = limit > 0 ? std::min(least.context_size, limit) : least.context_size;
        }
    }
    if (has_position_table) {
        least.context_size = std::min(least.context_size, trained_context);
    }
    if (options.pool_size != 0 && options.pool_size < least.context_size) {
        throw InvalidArgument("pool_size", "a pool of " + std::to_string(options.pool_size) +
                                               " tokens cannot hold one context of " +
                                               std::to_string(least.context_size));
    }
    least.pool_size = std::max(options.pool_size, least.context_size);
    least.parallel_requests = std::max(options.parallel_requests, 1);
    least.sequences = sequences_for(least.parallel_requests, kind);
    return least;
}

Capacity grow_capacity(const Capacity& least, const LoadOptions& options, MemoryKind kind, const Bytes& spare,
                       const std::function<Bytes(const Capacity&)>& measure) {
    const Bytes least_bytes = measure(least);

    const auto is_cheap = [&](const Capacity& capacity) {
        // More requests often cost next to nothing, and are then allowed even on a full device.
        constexpr int64_t negligible = 1 << 20;
        const Bytes bytes = measure(capacity);
        for (size_t place = 0; place < spare.size(); ++place) {
            if (bytes.at(place) - least_bytes.at(place) > std::max(spare[place] / spare_share_divisor, negligible)) {
                return false;
            }
        }
        return true;
    };

    Capacity chosen = least;
    for (int parallel = 8; options.parallel_requests == 0 && parallel > 1; parallel /= 2) {
        const Capacity wider{least.context_size, least.pool_size, parallel, sequences_for(parallel, kind)};
        if (is_cheap(wider)) {
            chosen = wider;
            break;
        }
    }
    // Without flash attention, every token pays for all that the pool holds.
    const bool may_deepen = options.pool_size == 0 && !options.compute.no_flash_attention;
    for (int contexts = 4; may_deepen && contexts > 1; --contexts) {
        Capacity deeper = chosen;
        deeper.pool_size = contexts * least.context_size;
        if (is_cheap(deeper)) {
            return deeper;
        }
    }
    return chosen;
}

} // namespace kcpp
