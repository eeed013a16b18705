#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/sampling/adaptive_p.h"
#include "adapter/sampling/candidates.h"
#include "adapter/sampling/random.h"
#include "adapter/sampling/removal.h"
#include "adapter/sampling/settings.h"
#include "adapter/sampling/token_mask.h"
#include "adapter/sampling/token_tally.h"

#include <vector>

namespace kcpp {

// What the stages carry from one token to the next. A request keeps a copy for each position, so it can be rewound.
struct SamplerState {
    double mirostat_mu = 0;
    DecayingMean adaptive_mean;
};
SamplerState initial_sampler_state(const SamplingSettings& settings);

struct DrawInput {
    const float* logits = nullptr;
    const float* negative_logits = nullptr; // null without guidance
    const Tokens* history = nullptr;        // the prompt and the reply so far
    std::vector<const Tokens*> bans;        // lists of tokens that must not be drawn; they hold against all else
    const TokenMask* allowed = nullptr;     // the grammar's; null allows all
    int position = 0;                       // in the reply; with the seed and `attempt` it decides the random numbers
    int attempt = 0;
};

struct TokenScore {
    Token token;
    float logprob;
    // These two are set by Sampler::explain.
    Removal removed_by = Removal::none;
    float final_logprob = std::numeric_limits<float>::quiet_NaN(); // after every stage
};

// One for a model, used on one thread. It owns only scratch memory: a draw is a function of its arguments alone.
class Sampler {
  public:
    explicit Sampler(const Vocabulary& vocabulary) : vocabulary_(vocabulary), tally_(vocabulary.size()) {}

    // Draws a token and updates `state` to what follows it. Gives no_token, with `state` untouched, if bans, biases and
    // the mask leave nothing. Throws std::runtime_error if none of the model's logits is a number.
    // The settings must have passed validate().
    Token sample(const SamplingSettings& settings, const DrawInput& input, SamplerState& state);

    // Of the last draw, after every stage: the drawn token, then the `alternatives` likeliest, best first (fewer if
    // fewer were left; the drawn one stands among them again if it is one). Empty if nothing was drawn.
    std::vector<TokenScore> last_scores(int alternatives) const;

    // Repeats a draw, to say of each of `scores` what removed its token, or else what chance it had in the end.
    void explain(const SamplingSettings& settings, const DrawInput& input, SamplerState state,
                 std::vector<TokenScore>& scores);

  private:
    struct Watched {
        TokenScore score;
        float logit; // as the last stage left it
    };

    // Each stage ends with this. `cause_of` is asked about the watched tokens that the stage removed.
    template <typename CauseOf> void blame_each(CauseOf cause_of);
    void blame(Removal cause);

    void prepare(const SamplingSettings& settings, const DrawInput& input);
    void run_stage(Stage stage, const SamplingSettings& settings, const Tokens& history);
    Token draw_in_order(const SamplingSettings& settings, const DrawInput& input, DecayingMean& adaptive_mean);
    Token draw_with_mirostat(const SamplingSettings& settings, const DrawInput& input, double& mu);

    const Vocabulary& vocabulary_;
    Candidates candidates_;
    TokenTally tally_;
    Token drawn_ = no_token;
    std::vector<Watched> watched_; // empty except in explain()
};

// The same form of list from the model's own logits, before any stage. Also used to score every token of a prompt.
// A token that the model rules out scores minus infinity. Throws as Sampler::sample does.
std::vector<TokenScore> raw_scores(const float* logits, int vocabulary_size, Token token, int alternatives);

} // namespace kcpp
