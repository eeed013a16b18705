// A smaller model with the same vocabulary. It sees only the end of a long text, which keeps catching up cheap, and
// keeps its own books, so nothing that the cache does to a request concerns it.
#pragma once

#include "adapter/cache/sequence_pool.h"
#include "adapter/drafting/drafter.h"
#include "adapter/drafting/step_costs.h"

namespace kcpp {

class DraftModel final : public Drafter {
  public:
    // What its runner needs: this many conversations, of this many tokens each.
    static constexpr int most_views = 4;
    static constexpr int longest_view = 2048;

    DraftModel(std::unique_ptr<Runner> runner, int vocabulary_size, int view_size);

    void warm_up() override;
    std::optional<Quote> quote(const Draft& draft, int sharers) const override;
    std::vector<Guess> guess(const std::vector<Draft*>& drafts, Sampler& sampler, bool is_trial) override;
    void forget(RequestId request) override;

  private:
    // A sequence holds a text's first few tokens, and then the text from `start` on.
    struct Slot {
        std::optional<RequestId> request;
        uint64_t owner = 0;
        int start = 0;
        uint64_t last_used = 0;
        bool is_trial = false; // and so too short to go on with
        int undo_length = 0;   // where a recurrent sequence can go back to
    };
    struct View {
        SequenceId sequence = no_sequence;
        int start = 0;
        int held = 0; // of its first tokens, in that sequence
        int unread = 0;
    };

    Tokens tokens_of(const Draft& draft, int start) const;
    View view_from(const Draft& draft, SequenceId sequence, int start) const;
    View best_view_in(const Draft& draft, SequenceId sequence) const;
    View view_for(const Draft& draft, bool is_trial) const;
    void prepare(const Draft& draft, const View& view, bool is_trial, Batch& last_step);
    void read(const Batch& batch);
    const float* logits_at(int batch_index, int size);

    std::unique_ptr<Runner> runner_;
    int vocabulary_size_;
    int view_size_;
    SequencePool pool_;
    std::vector<Slot> slots_;
    uint64_t uses_ = 0;
    StepCosts costs_;
    int last_rows_ = 0;
    std::vector<float> padded_logits_;
};

} // namespace kcpp
