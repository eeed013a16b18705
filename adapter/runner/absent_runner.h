#pragma once

#include "adapter/runner/runner.h"

namespace kcpp {

// Stands where the weights would be in a model that was opened for its vocabulary alone. It holds nothing.
class AbsentRunner final : public Runner {
  public:
    const MemoryShape& shape() const override { return shape_; }
    DecodeResult decode(const Batch& /*batch*/, const std::function<bool()>& /*should_stop*/) override { refuse(); }
    const float* logits(int /*batch_index*/) override { refuse(); }
    Span span(SequenceId /*sequence*/) const override { return {}; }
    bool remove(SequenceId /*sequence*/, int /*begin*/, int /*end*/) override { return true; }
    void copy(SequenceId /*from*/, SequenceId /*to*/, int /*begin*/, int /*end*/) override {}
    void shift(SequenceId /*sequence*/, int /*begin*/, int /*end*/, int /*distance*/) override {}
    bool has_pending_shift() const override { return false; }
    State save(SequenceId /*sequence*/, int /*begin*/, int /*end*/) override { refuse(); }
    size_t saved_size(SequenceId /*sequence*/, int /*begin*/, int /*end*/) override { return 0; }
    bool restore(SequenceId /*sequence*/, const State& /*state*/) override { return false; }
    State save_checkpoint(SequenceId /*sequence*/) override { refuse(); }
    size_t checkpoint_size(SequenceId /*sequence*/) override { return 0; }
    bool restore_checkpoint(SequenceId /*sequence*/, const State& /*state*/) override { return false; }

    [[noreturn]] static void refuse() {
        throw InvalidArgument("", "only this model's vocabulary is loaded, so it can count tokens but not generate");
    }

  private:
    MemoryShape shape_;
};

} // namespace kcpp
