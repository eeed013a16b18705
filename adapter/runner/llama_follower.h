#pragma once

#include "adapter/runner/runner.h"

struct common_batch;

namespace kcpp {

// Keeps memory of its own beside a LlamaRunner's, and is told after each change to that.
class LlamaFollower {
  public:
    virtual ~LlamaFollower() = default;

    virtual void after_step(const common_batch& batch) = 0;
    virtual void after_removal(SequenceId sequence) = 0;
    virtual void after_copy(SequenceId from, SequenceId to) = 0;
    virtual void after_shift(SequenceId sequence) = 0;
};

} // namespace kcpp
