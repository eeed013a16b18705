#pragma once

#include "adapter/runner/vocabulary.h"
#include "adapter/sampling/candidates.h"

#include <vector>

namespace kcpp {

// As kcpp_sampling in expose.h. The values here turn each stage off.
struct SamplingSettings {
    uint64_t seed = 0;
    bool ban_eos_token = false;
    int rep_pen_range = 1;
    float rep_pen = 1;
    float rep_pen_slope = 1;
    float presence_penalty = 0;
    float frequency_penalty = 0;
    int top_k = 0;
    float top_p = 1;
    float min_p = 0;
    float temperature = 1;
};

// Throws InvalidArgument for a value that no stage could use.
void validate(const SamplingSettings& settings);

void apply_penalties(std::vector<float>& logits, const Tokens& history, const SamplingSettings& settings);

// Chooses tokens for any request; it owns only scratch memory. The choice is a function of the arguments alone, the
// random number included, so rewinding a request's tokens rewinds its sampling.
class Sampler {
  public:
    explicit Sampler(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

    // `history` is the prompt and the reply so far, of which the reply is the last `reply_length` tokens.
    Token sample(const float* logits, const SamplingSettings& settings, const Tokens& history, int reply_length);

  private:
    void ban(const Tokens& tokens);

    const Vocabulary& vocabulary_;
    std::vector<float> logits_;
    Candidates candidates_;
};

} // namespace kcpp
