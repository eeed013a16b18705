// Decides which tokens of the running requests go into the next step.
#pragma once

#include "adapter/cache/sequence_pool.h"
#include "adapter/scheduler/request.h"

#include <map>
#include <memory>

namespace kcpp {

struct Lane {
    SequenceId sequence = no_sequence;
    int first_index = 0;           // of its entries in this step's batch
    int chunk = 0;                 // how many there are
    std::map<int, Landmark> stops; // lengths at which reading pauses for a checkpoint
};

struct Running {
    std::shared_ptr<Request> request;
    std::vector<Lane> lanes; // none once it has finished
    bool rests = false;      // other adapters than its own have this step
    Tokens draft = {};       // in this step, after each lane's chunk; NOLINT(readability-redundant-member-init)

    bool is_in_batch() const;
    int unread(const SequencePool& pool, int lane) const;
    int unread(const SequencePool& pool) const;
};

// Also notes each lane's part. `chunk_beside_replies` bounds the prompt tokens in a step that writes too.
Batch compose_batch(std::vector<Running>& running, const SequencePool& pool, const MemoryShape& shape,
                    int chunk_beside_replies);

} // namespace kcpp
