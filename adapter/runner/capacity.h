// Chooses how many tokens and requests a model gets room for.
#pragma once

#include "adapter/runner/model.h"

#include <functional>
#include <vector>

namespace kcpp {

// In rewindable memory each conversation has a second id, for parking its tail during a splice.
constexpr int ids_per_conversation(MemoryKind kind) {
    return kind == MemoryKind::rewindable ? 2 : 1;
}

constexpr int most_parallel_requests = 64;

struct Capacity {
    int context_size = 0;
    int pool_size = 0;
    int parallel_requests = 0;
    int sequences = 0;
};

// Bytes for each place that holds memory, such as RAM and each GPU, always in the same order.
using Bytes = std::vector<int64_t>;

// One context and one request, except where the options ask for more. Throws InvalidArgument if they conflict.
Capacity least_capacity(const LoadOptions& options, MemoryKind kind, int trained_context, bool has_position_table);

// Raises what the options left open, for as long as that takes a small share of `spare` in every place. `spare` is
// what the least capacity leaves free with the layers already placed, so no layer has to move.
Capacity grow_capacity(const Capacity& least, const LoadOptions& options, MemoryKind kind, const Bytes& spare,
                       const std::function<Bytes(const Capacity&)>& measure);

} // namespace kcpp
