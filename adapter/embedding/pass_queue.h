// Decides which passages of the waiting requests go into the next pass.
#pragma once

#include "adapter/embedding/passages.h"
#include "adapter/embedding/pooling.h"

#include <deque>
#include <memory>

namespace kcpp {

struct EmbeddingJob {
    std::vector<Passage> passages;
    VectorShape shape;
    std::vector<size_t> offsets; // of each passage's vectors in `values`, and then their end
    std::vector<float> values;
    int taken = 0; // passages that have gone into a pass
    int done = 0;
    std::exception_ptr failure;
};

struct PassMember {
    std::shared_ptr<EmbeddingJob> job;
    int index = 0;

    const Passage& passage() const { return job->passages[index]; }
};

using PassQueue = std::deque<std::shared_ptr<EmbeddingJob>>;

// The jobs give one passage each in turn, so that a query does not wait behind a whole library. A job whose passage
// has no room goes first next time, and the first passage goes in whatever its length.
std::vector<PassMember> take_pass(PassQueue& queue, int most_tokens, int most_passages);

} // namespace kcpp
