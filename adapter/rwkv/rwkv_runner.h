#pragma once

#include "adapter/runner/runner.h"
#include "adapter/rwkv/cpu.h"
#include "adapter/rwkv/graph.h"

namespace kcpp::rwkv {

// A sequence is one state of a fixed size, so it never lacks room, and its checkpoint is all of it.
class RwkvRunner final : public Runner {
  public:
    RwkvRunner(Weights weights, const MemoryShape& shape, Cpu cpu);

    const MemoryShape& shape() const override { return shape_; }
    DecodeResult decode(const Batch& batch, const std::function<bool()>& should_stop) override;
    const float* logits(int batch_index) override;
    Span span(SequenceId sequence) const override;
    bool remove(SequenceId sequence, int begin, int end) override;
    void copy(SequenceId from, SequenceId to, int begin, int end) override;
    void shift(SequenceId sequence, int begin, int end, int distance) override;
    bool has_pending_shift() const override { return false; }
    State save(SequenceId sequence, int /*begin*/, int /*end*/) override { return save_checkpoint(sequence); }
    size_t saved_size(SequenceId sequence, int /*begin*/, int /*end*/) override { return checkpoint_size(sequence); }
    bool restore(SequenceId sequence, const State& state) override { return restore_checkpoint(sequence, state); }
    State save_checkpoint(SequenceId sequence) override;
    size_t checkpoint_size(SequenceId sequence) override;
    bool restore_checkpoint(SequenceId sequence, const State& state) override;

  private:
    struct Sequence {
        int32_t length = 0;
        Memory memory;
    };

    void validate(const Batch& batch) const;

    Weights weights_;
    MemoryShape shape_;
    Cpu cpu_;
    Sequence empty_;
    std::vector<Sequence> sequences_;
    std::vector<int32_t> output_rows_; // the last batch's entries that have logits, in rising order
    const float* logits_ = nullptr;
};

} // namespace kcpp::rwkv
