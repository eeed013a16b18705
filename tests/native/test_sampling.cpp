#include "adapter/sampling/sampler.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

using namespace kcpp;

namespace {

std::vector<float> logits_of(const std::map<Token, double>& probabilities) {
    std::vector<float> logits(scripted::vocabulary_size, -INFINITY);
    for (const auto& [token, probability] : probabilities) {
        logits[token] = static_cast<float>(std::log(probability));
    }
    return logits;
}

Tokens tokens_of(const Candidates& candidates) {
    Tokens tokens;
    for (const Candidate& candidate : candidates) {
        tokens.push_back(candidate.token);
    }
    return tokens;
}

void check_frequencies(const SamplingSettings& settings, const std::map<Token, double>& expected) {
    const scripted::ScriptedVocabulary vocabulary;
    Sampler sampler(vocabulary);
    const auto logits = logits_of({{0, 0.1}, {1, 0.4}, {2, 0.2}, {3, 0.3}});
    constexpr int draws = 10000;
    std::map<Token, double> seen;
    for (int index = 0; index < draws; ++index) {
        seen[sampler.sample(logits.data(), settings, {9}, index)] += 1.0 / draws;
    }
    REQUIRE(seen.size() == expected.size());
    for (const auto& [token, probability] : expected) {
        CHECK(std::abs(seen[token] - probability) < 0.015);
    }
}

} // namespace

TEST_CASE("top-k and top-p keep what a full sort would") {
    std::mt19937 random(3);
    for (const int k : {1, 2, 40, 999, 2999}) {
        std::vector<float> logits(3000);
        std::generate(logits.begin(), logits.end(), [&] { return static_cast<float>(random() % 2000) / 500; });
        Tokens order(logits.size());
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(), [&](Token a, Token b) { return logits[a] > logits[b]; });

        Candidates candidates;
        select_top_k(logits, k, candidates);
        CHECK(tokens_of(candidates) == Tokens(order.begin(), order.begin() + k));

        const auto mass = [&](int head) {
            return std::accumulate(order.begin(), order.begin() + head, 0.0,
                                   [&](double sum, Token token) { return sum + std::exp(logits[token]); });
        };
        select_top_k(logits, 0, candidates);
        keep_top_p(candidates, static_cast<float>((mass(k - 1) + mass(k)) / 2 / mass(3000)));
        CHECK(tokens_of(candidates) == Tokens(order.begin(), order.begin() + k));
    }
}

TEST_CASE("the draw follows the distribution that the stages leave") {
    SamplingSettings settings;
    SUBCASE("no stage") {
        check_frequencies(settings, {{0, 0.1}, {1, 0.4}, {2, 0.2}, {3, 0.3}});
    }
    SUBCASE("temperature") {
        settings.temperature = 0.5F;
        check_frequencies(settings, {{0, 1 / 30.0}, {1, 16 / 30.0}, {2, 4 / 30.0}, {3, 9 / 30.0}});
    }
    SUBCASE("top-p sees what top-k left, renormalised") {
        settings.top_k = 3;
        settings.top_p = 0.75F;
        check_frequencies(settings, {{1, 4 / 7.0}, {3, 3 / 7.0}});
    }
    SUBCASE("min-p comes before temperature") {
        settings.min_p = 0.45F;
        settings.temperature = 1000;
        check_frequencies(settings, {{1, 1 / 3.0}, {2, 1 / 3.0}, {3, 1 / 3.0}});
    }
    SUBCASE("one token survives the harshest settings") {
        settings.top_p = 0;
        settings.min_p = 1;
        settings.temperature = 1e-30F;
        check_frequencies(settings, {{1, 1}});
    }
    SUBCASE("greedy") {
        settings.temperature = 0;
        check_frequencies(settings, {{1, 1}});
    }
}

TEST_CASE("penalties reach each token in range once, and more weakly in its older half") {
    std::vector<float> logits = {6, 6, -6, 6, 6};
    SamplingSettings settings;
    settings.rep_pen = 3;
    settings.rep_pen_range = 4;
    settings.rep_pen_slope = 0.5F;
    settings.presence_penalty = 1;
    settings.frequency_penalty = 0.25F;
    apply_penalties(logits, {0, 3, 1, 2, 3}, settings);
    CHECK(logits == std::vector<float>{6, 1.75, -19.25, 0.5, 6});
}

TEST_CASE("a banned end token is never drawn") {
    const scripted::ScriptedVocabulary vocabulary;
    const auto logits = logits_of({{scripted::eos, 0.6}, {scripted::turn_end, 0.39}, {5, 0.01}});
    SamplingSettings settings;
    settings.temperature = 0;
    CHECK(Sampler(vocabulary).sample(logits.data(), settings, {9}, 0) == scripted::eos);
    settings.ban_eos_token = true;
    CHECK(Sampler(vocabulary).sample(logits.data(), settings, {9}, 0) == 5);
}
