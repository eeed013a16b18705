// Runs the sampler for tests/engine/test_sampler_stages.py: a JSON case on each line in, and its draws on a line out.
#include "adapter/sampling/sampler.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <nlohmann/json.hpp>

#include <iostream>

using nlohmann::json;

namespace kcpp {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogitBias, token, bias)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TokenScore, token, logprob)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SamplingSettings, seed, guidance_scale, logit_bias, dry_multiplier, dry_base,
                                   dry_allowed_length, dry_penalty_last_n, dry_sequence_breakers, sampler_order,
                                   min_keep, rep_pen_range, rep_pen, rep_pen_slope, presence_penalty, frequency_penalty,
                                   top_k, top_a, tfs, typical, top_p, min_p, temperature, dynatemp_range,
                                   dynatemp_exponent, smoothing_factor, smoothing_curve, nsigma, infill_sampler,
                                   xtc_threshold, xtc_probability, adaptive_target, adaptive_decay, mirostat,
                                   mirostat_tau, mirostat_eta)

} // namespace kcpp

using namespace kcpp;

namespace {

// Draws once from each row of logits. Each token joins the history, as in a reply.
json run(const json& given) {
    const scripted::ScriptedVocabulary vocabulary(true, given.at("words").get<std::vector<std::string>>());
    const auto settings = given.at("settings").get<SamplingSettings>();
    validate(settings, vocabulary);
    auto history = given.at("history").get<Tokens>();
    const auto bans = given.at("bans").get<Tokens>();
    const auto negative_logits = given.at("negative_logits").get<LogitRow>();
    TokenMask allowed(vocabulary.size());
    for (const Token token : given.at("allowed").get<Tokens>()) {
        allowed.add(token);
    }

    DrawInput input;
    input.negative_logits = negative_logits.empty() ? nullptr : negative_logits.data();
    input.history = &history;
    input.bans = {&bans};
    input.allowed = allowed.size() == 0 ? nullptr : &allowed;
    Sampler sampler(vocabulary);
    SamplerState state = initial_sampler_state(settings);
    json draws = json::array();
    for (const LogitRow& logits : given.at("rows").get<std::vector<LogitRow>>()) {
        input.logits = logits.data();
        history.push_back(sampler.sample(settings, input, state));
        draws.push_back({{"token", history.back()},
                         {"scores", sampler.last_scores(vocabulary.size())},
                         {"raw_scores", raw_scores(input.logits, vocabulary.size(), history.back(), 5)},
                         {"state", {state.mirostat_mu, state.adaptive_mean.sum, state.adaptive_mean.weight}}});
        ++input.position;
    }
    return draws;
}

} // namespace

int main() try {
    for (std::string line; std::getline(std::cin, line);) {
        std::cout << run(json::parse(line)) << '\n' << std::flush;
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
