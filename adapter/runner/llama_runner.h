#pragma once

#include "adapter/kernels/kernels.h"
#include "adapter/media/position_map.h"
#include "adapter/runner/llama_follower.h"

#include <common.h>
#include <llama-cpp.h>

#include <memory>

namespace kcpp {

MemoryKind memory_kind_of(const llama_model& model);

// llama.cpp saves and restores only whole sequences, so the runner passes ranges through an id of its own.
constexpr int scratch_sequences(MemoryKind kind) {
    return kind == MemoryKind::rewindable ? 1 : 0;
}

// `pools` must outlive the context.
void attach_threads(common_threadpools& pools, llama_context& context, const llama_context_params& parameters);

class LlamaRunner final : public Runner {
  public:
    // Throws LoadFailed if the context cannot be allocated.
    LlamaRunner(std::shared_ptr<llama_model> model, const llama_context_params& parameters,
                kernels::InstructionSet instruction_set);

    const MemoryShape& shape() const override { return shape_; }
    DecodeResult decode(const Batch& batch, const std::function<bool()>& should_stop) override;
    const float* logits(int batch_index) override;
    Span span(SequenceId sequence) const override;
    bool remove(SequenceId sequence, int begin, int end) override;
    void copy(SequenceId from, SequenceId to, int begin, int end) override;
    void shift(SequenceId sequence, int begin, int end, int distance) override;
    bool has_pending_shift() const override { return shift_pending_; }
    State save(SequenceId sequence, int begin, int end) override;
    size_t saved_size(SequenceId sequence, int begin, int end) override;
    bool restore(SequenceId sequence, const State& state) override;
    State save_checkpoint(SequenceId sequence) override;
    size_t checkpoint_size(SequenceId sequence) override;
    bool restore_checkpoint(SequenceId sequence, const State& state) override;
    std::shared_ptr<const Adapter> load_adapter(const AdapterFile& file) override;

    llama_context* context() const { return context_.get(); }
    void set_follower(LlamaFollower* follower) { follower_ = follower; }

  private:
    void apply_adapters(const AdapterSet& adapters) override;
    template <typename Use> auto with_range(SequenceId sequence, int begin, int end, const Use& use);
    State state_of(SequenceId sequence, llama_state_seq_flags flags);
    void apply_pending_shift();
    void fill_batch(const Batch& batch);

    std::shared_ptr<llama_model> model_;
    kernels::InstructionSet kernels_; // every call that computes needs a kernels::Scope of this
    common_threadpools threadpools_;  // outlives the context, which uses it
    llama_context_ptr context_;
    llama_memory_t memory_ = nullptr;
    common_batch batch_;
    MemoryShape shape_;
    std::vector<PositionMap> positions_; // of each sequence
    SequenceId scratch_ = no_sequence;   // empty between calls
    std::function<bool()> should_stop_;
    bool shift_pending_ = false;
    LlamaFollower* follower_ = nullptr;
};

} // namespace kcpp
