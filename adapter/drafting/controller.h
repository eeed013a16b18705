// Proposes the drafts of each step. They only ever save time: a reply takes each token from its own samplers, and a
// draft that foresaw that token has merely had the next logits computed already.
#pragma once

#include "adapter/drafting/draft_options.h"
#include "adapter/drafting/drafter.h"
#include "adapter/drafting/lengths.h"

#include <deque>

namespace kcpp {

// Used by one thread only.
class DraftController {
  public:
    // `drafter` may be null.
    DraftController(const DraftOptions& options, const MemoryShape& memory, Drafter* drafter);

    int longest() const { return options_.longest; }
    void warm_up();

    // A draft for each, often empty. `writers` must be all that the step holds.
    std::vector<Tokens> propose(const std::vector<Writer>& writers, int spare_rows, Sampler& sampler);
    // Of the step that was proposed last.
    const StepShape& shape() const { return shape_; }
    // It counts only if the step was as proposed.
    void note_step(double seconds);
    // A step of another kind, or one that went otherwise than proposed.
    void note_other_step();
    void note_copy(double seconds);

    // After each step, what each of its requests wrote, and how many of its main lane's rows it keeps.
    void note_written(RequestId request, SequenceId sequence, const Tokens& written, int rows_kept);
    // The request has left the batch. If it has ended, its reply is a prediction for a retry.
    void forget(RequestId request);
    void remember_reply(const Reply& reply, uint64_t owner);

  private:
    struct Memory {
        Memory(const Tokens& prompt, const std::vector<Tokens>& predictions, Record& common)
            : lookup(prompt, predictions), acceptance(common) {}

        Lookup lookup;
        Acceptance acceptance;
        double pace = 1;
        std::optional<Draft> draft; // this step's
    };
    struct EarlierReply {
        uint64_t prompt_key;
        Tokens tokens;
    };

    Memory& memory_of(const Writer& writer);
    double seconds_for(const StepShape& shape) const;
    void gather(const std::vector<Draft*>& drafts, const std::vector<Bid>& bids, Sampler& sampler);
    bool is_worth_asking(const Draft& draft, double free_chance, int sharers, const std::vector<Bid>& bids) const;
    bool is_trial_due(const Draft& draft) const;
    void ask_drafter(const std::vector<Draft*>& drafts, Sampler& sampler, bool is_trial);

    DraftOptions options_;
    MemoryShape memory_shape_;
    Drafter* drafter_;
    Record common_record_ = Acceptance::new_common_record();
    std::map<RequestId, Memory> requests_;
    std::deque<EarlierReply> earlier_replies_; // the newest last

    StepCosts costs_;
    double copy_seconds_ = 0;
    double seconds_for_trials_ = 0;
    // Of the step that was proposed last.
    StepShape shape_;
    int writers_ = 0;
    double drafter_seconds_ = 0;
    double plain_share_ = 1; // of its time that it would have taken with no drafts
};

} // namespace kcpp
