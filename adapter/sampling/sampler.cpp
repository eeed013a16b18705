#include "adapter/sampling/sampler.h"

#include "adapter/sampling/dry.h"
#include "adapter/sampling/infill.h"
#include "adapter/sampling/mirostat.h"
#include "adapter/sampling/penalties.h"
#include "adapter/sampling/temperature.h"
#include "adapter/sampling/truncation.h"

#include <cmath>

namespace kcpp {
namespace {

void require_a_number(const float* logits, int size) {
    if (std::none_of(logits, logits + size, [](float logit) { return logit >= -logit_limit; })) {
        throw std::runtime_error("the model's output is not a number; its file may be damaged");
    }
}

int min_keep_of(const SamplingSettings& settings) {
    return std::max(settings.min_keep, 1);
}

double uniform_for(const SamplingSettings& settings, const DrawInput& input, int stream) {
    return uniform_at(settings.seed, input.position, input.attempt, stream);
}

std::vector<TokenScore> scores_of(const Candidates& candidates, Token token, int alternatives) {
    const float max = candidates.max_logit();
    const auto log_total = static_cast<float>(std::log(total_weight(candidates.logits(), max)));
    std::vector<TokenScore> scores = {{token, candidates.logit_of(token) - max - log_total}};
    for (const Candidate& candidate : candidates.best(alternatives)) {
        scores.push_back({candidate.token, candidate.logit - max - log_total});
    }
    return scores;
}

} // namespace

SamplerState initial_sampler_state(const SamplingSettings& settings) {
    return {2.0 * settings.mirostat_tau, initial_adaptive_mean(settings)};
}

Token Sampler::sample(const SamplingSettings& settings, const DrawInput& input, SamplerState& state) {
    drawn_ = no_token;
    require_a_number(input.logits, vocabulary_.size());
    prepare(settings, input);
    const LogitRow& logits = candidates_.logits();
    if (std::any_of(logits.begin(), logits.end(), [](float logit) { return logit != dropped; })) {
        drawn_ = uses_mirostat(settings) ? draw_with_mirostat(settings, input, state.mirostat_mu)
                                         : draw_in_order(settings, input, state.adaptive_mean);
    }
    return drawn_;
}

void Sampler::explain(const SamplingSettings& settings, const DrawInput& input, SamplerState state,
                      std::vector<TokenScore>& scores) {
    for (const TokenScore& score : scores) {
        watched_.push_back({score, 0});
    }
    sample(settings, input, state);
    const double normaliser = candidates_.log_normaliser();
    scores.clear();
    for (const Watched& watched : std::exchange(watched_, {})) {
        scores.push_back(watched.score);
        scores.back().final_logprob = static_cast<float>(candidates_.logit_of(watched.score.token) - normaliser);
    }
}

template <typename CauseOf> void Sampler::blame_each(CauseOf cause_of) {
    for (Watched& watched : watched_) {
        const float logit = candidates_.logit_of(watched.score.token);
        if (logit == dropped && watched.score.removed_by == Removal::none) {
            watched.score.removed_by = cause_of(watched);
        }
        watched.logit = logit;
    }
}

void Sampler::blame(Removal cause) {
    blame_each([cause](const Watched&) { return cause; });
}

// The steps that come before any cut, while logits are still indexed by token.
void Sampler::prepare(const SamplingSettings& settings, const DrawInput& input) {
    candidates_.reset(input.logits, vocabulary_.size());
    if (input.negative_logits != nullptr && settings.guidance_scale != 1) {
        apply_guidance(candidates_.logits(), input.negative_logits, settings.guidance_scale);
    }
    const auto ban = [this](const Tokens* tokens) {
        for (const Token token : *tokens) {
            candidates_.drop(token);
        }
    };
    ban(&vocabulary_.special_tokens().suppressed);
    blame(Removal::suppressed);
    std::for_each(input.bans.begin(), input.bans.end(), ban);
    blame_each([this](const Watched& watched) {
        return vocabulary_.is_end(watched.score.token) ? Removal::end_held : Removal::ban;
    });
    for (const LogitBias& entry : settings.logit_bias) {
        candidates_.change(entry.token,
                           [&](double logit) { return entry.bias == dropped ? dropped : bounded(logit + entry.bias); });
    }
    blame(Removal::logit_bias);
    apply_dry(candidates_, *input.history, settings, vocabulary_, tally_);
    if (input.allowed != nullptr) {
        drop_unless_allowed(candidates_.logits(), *input.allowed);
    }
    blame(Removal::grammar);
}

void Sampler::run_stage(Stage stage, const SamplingSettings& settings, const Tokens& history) {
    const int min_keep = min_keep_of(settings);
    switch (stage) {
    case Stage::top_k:
        keep_top_k(candidates_, settings.top_k, min_keep);
        blame(Removal::top_k);
        break;
    case Stage::top_a:
        keep_top_a(candidates_, settings.top_a, min_keep);
        blame(Removal::top_a);
        break;
    case Stage::top_p:
        keep_top_p_and_min_p(candidates_, settings.top_p, effective_min_p(settings), min_keep);
        blame_each([&](const Watched& watched) {
            const bool is_faint = std::exp(watched.logit - candidates_.max_logit()) < effective_min_p(settings);
            return is_faint || settings.top_p >= 1 ? Removal::min_p : Removal::top_p;
        });
        break;
    case Stage::tail_free:
        keep_tail_free(candidates_, settings.tfs, min_keep);
        blame(Removal::tfs);
        break;
    case Stage::typical:
        keep_typical(candidates_, settings.typical, min_keep);
        blame(Removal::typical);
        break;
    case Stage::temperature:
        apply_temperature(candidates_, dynamic_temperature(candidates_, settings));
        apply_smoothing(candidates_, settings.smoothing_factor, settings.smoothing_curve);
        blame(Removal::temperature);
        keep_n_sigma(candidates_, settings.nsigma, min_keep);
        blame(Removal::nsigma);
        break;
    case Stage::penalties:
        apply_penalties(candidates_, history, settings, tally_);
        blame(Removal::none);
        break;
    }
}

Token Sampler::draw_in_order(const SamplingSettings& settings, const DrawInput& input, DecayingMean& adaptive_mean) {
    const Token end = likeliest_end(candidates_, vocabulary_);
    for (const int id : settings.sampler_order) {
        run_stage(static_cast<Stage>(id), settings, *input.history);
    }
    if (settings.infill_sampler) {
        apply_infill(candidates_, vocabulary_, end);
        blame(Removal::infill);
    }
    if (uniform_for(settings, input, xtc_stream) < settings.xtc_probability) {
        exclude_top_choices(candidates_, settings.xtc_threshold, min_keep_of(settings));
        blame(Removal::xtc);
    }
    if (!uses_adaptive_p(settings)) {
        return candidates_.draw(uniform_for(settings, input, draw_stream));
    }
    apply_adaptive_p(candidates_, adaptive_mean, settings.adaptive_target);
    const Token token = candidates_.draw(uniform_for(settings, input, draw_stream));
    const float raw_logprob = raw_scores(input.logits, vocabulary_.size(), token, 0).front().logprob;
    adaptive_mean = next_adaptive_mean(adaptive_mean, std::exp(raw_logprob), settings);
    return token;
}

Token Sampler::draw_with_mirostat(const SamplingSettings& settings, const DrawInput& input, double& mu) {
    apply_penalties(candidates_, *input.history, settings, tally_);
    apply_temperature(candidates_, settings.temperature);
    apply_smoothing(candidates_, settings.smoothing_factor, settings.smoothing_curve);
    blame(Removal::temperature);
    if (settings.mirostat == 1) {
        keep_mirostat_1(candidates_, mu, vocabulary_.size(), min_keep_of(settings));
    } else {
        keep_mirostat_2(candidates_, mu, min_keep_of(settings));
    }
    blame(Removal::mirostat);
    const Token token = candidates_.draw(uniform_for(settings, input, draw_stream));
    mu = next_mirostat_mu(mu, scores_of(candidates_, token, 0).front().logprob, settings);
    return token;
}

std::vector<TokenScore> Sampler::last_scores(int alternatives) const {
    return drawn_ == no_token ? std::vector<TokenScore>{} : scores_of(candidates_, drawn_, alternatives);
}

std::vector<TokenScore> raw_scores(const float* logits, int vocabulary_size, Token token, int alternatives) {
    require_a_number(logits, vocabulary_size);
    Candidates candidates;
    candidates.reset(logits, vocabulary_size);
    return scores_of(candidates, token, alternatives);
}

} // namespace kcpp
