// llama.cpp's drafters that read the model's hidden states: multi-token prediction layers, EAGLE-3 and DFlash.
// They must see each step as it is made. Text that they have not seen, because it was restored or moved, is simply
// missing from their memory, which makes their guesses worse and nothing else.
#pragma once

#include "adapter/drafting/drafter.h"
#include "adapter/runner/llama_runner.h"

#include <speculative.h>

namespace kcpp {

class TrainedDrafter final : public Drafter, private LlamaFollower {
  public:
    // How many tokens one call finds, at most.
    static int block_length(common_speculative_type type, int longest_draft);

    // `weights` may be the target's own. Throws LoadFailed.
    TrainedDrafter(common_speculative_type type, std::shared_ptr<llama_model> weights, llama_context_params parameters,
                   LlamaRunner& target, int longest_draft, kernels::InstructionSet instruction_set);
    ~TrainedDrafter() override;
    TrainedDrafter(const TrainedDrafter&) = delete;
    TrainedDrafter& operator=(const TrainedDrafter&) = delete;

    std::optional<Quote> quote(const Draft& draft, int sharers) const override;
    std::vector<Guess> guess(const std::vector<Draft*>& drafts, Sampler& sampler, bool is_trial) override;
    void note_kept(SequenceId sequence, int rows) override;

  private:
    struct Sequence {
        Tokens block; // found in this step
        bool has_drafted = false;
    };

    void after_step(const common_batch& batch) override;
    void after_removal(SequenceId sequence) override;
    void after_copy(SequenceId from, SequenceId to) override;
    void after_shift(SequenceId sequence) override;
    void cut(SequenceId sequence, llama_pos length);
    llama_pos target_length(SequenceId sequence) const;
    void find_blocks(const std::vector<Draft*>& drafts);

    common_speculative_type type_;
    std::shared_ptr<llama_model> weights_;
    LlamaRunner& target_;
    kernels::InstructionSet kernels_;
    common_threadpools threadpools_;
    llama_context_ptr context_;
    llama_memory_t memory_ = nullptr; // null where it uses the target's
    common_speculative_ptr speculative_;
    std::vector<Sequence> sequences_;
    double call_seconds_ = 0;
};

} // namespace kcpp
