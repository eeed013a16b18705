// One reply's guesses in one step, as they are gathered and then checked.
#pragma once

#include "adapter/drafting/acceptance.h"
#include "adapter/drafting/lookup.h"
#include "adapter/reply/reply.h"
#include "adapter/runner/runner.h"

namespace kcpp {

// A request that writes a token in this step.
struct Writer {
    RequestId id = 0;
    const Reply* reply = nullptr;
    const Tokens* prediction = nullptr;
    uint64_t owner = 0; // texts of different owners tell nothing of each other
    SequenceId sequence = no_sequence;
    int position = 0; // there, of its last token
    int lanes = 1;
    int unread = 1;        // rows that each lane has in the step without a draft
    int longest = 0;       // draft that it may have
    Tokens suggested = {}; // by the caller's hook
};

class Draft {
  public:
    Draft(const Writer& writer, Lookup& lookup, Acceptance& acceptance);

    const Writer& writer() const { return writer_; }
    const Tokens& tokens() const { return tokens_; }
    // For each token, the chance that it and all before it are right.
    const std::vector<double>& reach() const { return reach_; }
    double reach_of_all() const { return reach_.empty() ? 1 : reach_.back(); }
    bool is_open() const { return is_open_; }
    // The prompt, the reply and the draft.
    const Tokens& text() const;

    // A position is filled in three steps, the second being optional. The first gives the best chance so far.
    double gather_free_guesses();
    void add_drafters_guess(Guess guess);
    void take_best_guess();

    double drafters_chance() const { return acceptance_.chance(drafter_as_a_whole); }
    // The token that the request's samplers would draw next from such logits, with the same random numbers.
    Token draw(Sampler& sampler, const float* logits);
    // Judges a drafter by what it would have said of the token that lies `back` from the reply's end.
    void judge_in_hindsight(Sampler& sampler, const float* logits, int back);

    // Learns from the token that was written at that place in the draft, after all before it were right.
    void check(int index, Token written);

  private:
    static constexpr Guess drafter_as_a_whole{0, Source::drafter_unseen, 0, 0.7};

    Guess callers_guess(const TokenMask* mask) const;
    const TokenMask* allowed();
    bool may_follow(Token token, const TokenMask* mask) const;

    Writer writer_;
    Lookup& lookup_;
    Acceptance& acceptance_;
    Reply::Outset outset_; // its grammar follows the draft
    Tokens tokens_;
    std::vector<double> reach_;
    std::vector<std::vector<Guess>> guesses_; // all that were made for each position, taken or not
    mutable Tokens text_;
    bool is_open_;
};

} // namespace kcpp
