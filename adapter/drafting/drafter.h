// A model that guesses tokens. Unlike the other sources it takes time, so it is asked only where that pays.
#pragma once

#include "adapter/drafting/draft.h"

namespace kcpp {

// Used on the scheduler's thread only.
class Drafter {
  public:
    struct Quote {
        double seconds = 0;       // for this draft's share of the next call
        int tokens = 1;           // that the call finds; the later ones then cost nothing
        double trial_seconds = 0; // for the same as a trial
    };

    virtual ~Drafter() = default;

    virtual void warm_up() {}
    // Empty if it cannot go on with that draft. `sharers` drafts, this one included, may be in the call.
    virtual std::optional<Quote> quote(const Draft& draft, int sharers) const = 0;
    // A guess for each, of a grade in the lower half. A trial is to find out cheaply whether it has become useful.
    virtual std::vector<Guess> guess(const std::vector<Draft*>& drafts, Sampler& sampler, bool is_trial) = 0;
    // So many of the rows that the step had for that sequence are kept.
    virtual void note_kept(SequenceId /*sequence*/, int /*rows*/) {}
    virtual void forget(RequestId /*request*/) {}
};

} // namespace kcpp
