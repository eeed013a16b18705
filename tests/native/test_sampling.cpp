// The draw and the edges. tests/engine/test_sampler_stages.py holds each stage to its formula.
#include "adapter/sampling/infill.h"
#include "adapter/sampling/sampler.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <map>
#include <random>
#include <set>

using namespace kcpp;

namespace {

using Distribution = std::map<Token, double>;

constexpr Token hel = scripted::vocabulary_size;
constexpr Token hell = hel + 1;
constexpr Token hello = hel + 2;
constexpr Token help = hel + 3;

struct Drawing {
    scripted::ScriptedVocabulary vocabulary{true, {"hel", "hell", "hello", "help"}};
    Sampler sampler{vocabulary};
    SamplingSettings settings;
    SamplerState state;
    LogitRow logits;
    Tokens history = {9};
    Tokens bans;
    DrawInput input;

    Drawing() { model_gives({{0, 0.1}, {1, 0.4}, {2, 0.2}, {3, 0.3}}); }

    void model_gives(const Distribution& probabilities) {
        logits.assign(vocabulary.size(), dropped);
        for (const auto& [token, probability] : probabilities) {
            logits[token] = static_cast<float>(std::log(probability));
        }
    }

    Token draw() {
        input.logits = logits.data();
        input.history = &history;
        input.bans = {&bans};
        return sampler.sample(settings, input, state);
    }

    void check_left(const Distribution& expected) {
        draw();
        const auto scores = sampler.last_scores(vocabulary.size());
        REQUIRE(scores.size() == expected.size() + 1);
        for (const auto& score : scores) {
            REQUIRE(expected.count(score.token) == 1);
            CHECK(std::exp(score.logprob) == doctest::Approx(expected.at(score.token)));
        }
    }

    // Draws at many values of `counter`, and allows four standard deviations.
    void check_frequencies(int& counter, const Distribution& expected) {
        constexpr int draws = 5000;
        Distribution seen;
        for (counter = 0; counter < draws; ++counter) {
            seen[draw()] += 1.0 / draws;
        }
        REQUIRE(seen.size() == expected.size());
        for (const auto& entry : expected) {
            CHECK(std::abs(seen[entry.first] - entry.second) <
                  4 * std::sqrt(entry.second * (1 - entry.second) / draws));
        }
    }

    std::string refused_field() const {
        try {
            validate(settings, vocabulary);
        } catch (const InvalidArgument& error) {
            return error.field;
        }
        return "";
    }
};

// Each number is left off, or takes an ordinary or an extreme value.
SamplingSettings wild_settings(std::mt19937& random) {
    const auto pick = [&](auto... values) { return std::array{values...}[random() % sizeof...(values)]; };
    SamplingSettings s;
    for (float* number : {&s.guidance_scale,    &s.dry_multiplier,  &s.dry_base,
                          &s.rep_pen,           &s.rep_pen_slope,   &s.presence_penalty,
                          &s.frequency_penalty, &s.top_a,           &s.tfs,
                          &s.typical,           &s.top_p,           &s.min_p,
                          &s.temperature,       &s.dynatemp_range,  &s.dynatemp_exponent,
                          &s.smoothing_factor,  &s.smoothing_curve, &s.nsigma,
                          &s.xtc_threshold,     &s.xtc_probability, &s.adaptive_target,
                          &s.adaptive_decay,    &s.mirostat_tau,    &s.mirostat_eta}) {
        *number = random() % 3 != 0 ? *number : pick(-1e6F, -1.0F, 0.0F, 1e-44F, 2e-6F, 0.3F, 1.0F, 2.0F, 1e6F);
    }
    s.rep_pen = std::max(s.rep_pen, 1e-44F);
    s.dynatemp_exponent = std::abs(s.dynatemp_exponent);
    for (int* number : {&s.top_k, &s.min_keep, &s.rep_pen_range, &s.dry_penalty_last_n}) {
        *number = pick(INT32_MIN, 0, 1, 2, 50, INT32_MAX);
    }
    s.dry_allowed_length = pick(0, 2, INT32_MAX);
    s.logit_bias = {{0, 3e38F}, {pick(3, 4), pick(-3e38F, 0.0F, 3e38F)}, {1, dropped}, {1, 3e38F}};
    s.mirostat = pick(0, 0, 0, 1, 2, 3);
    s.infill_sampler = pick(false, false, true);
    std::shuffle(s.sampler_order.begin(), s.sampler_order.end(), random);
    s.seed = random();
    return s;
}

} // namespace

TEST_CASE_FIXTURE(Drawing, "the draw follows the distribution that the stages leave") {
    SUBCASE("from position to position") {
        check_frequencies(input.position, {{0, 0.1}, {1, 0.4}, {2, 0.2}, {3, 0.3}});
    }
    SUBCASE("from attempt to attempt, after a cut") {
        settings.top_k = 3;
        settings.top_p = 0.75F;
        check_frequencies(input.attempt, {{1, 4 / 7.0}, {3, 3 / 7.0}});
    }
    SUBCASE("with XTC's chance apart from the draw's") {
        settings.xtc_threshold = 0.15F;
        settings.xtc_probability = 0.3F;
        check_frequencies(input.position, {{0, 0.07 + 0.1}, {1, 0.28}, {2, 0.14 + 0.2}, {3, 0.21}});
    }
}

TEST_CASE("the first and last random numbers draw tokens that are left") {
    const LogitRow logits = {dropped, 1, 2, dropped};
    Candidates candidates;
    candidates.reset(logits.data(), count(logits));
    CHECK(candidates.draw(0) == 1);
    CHECK(candidates.draw(std::nextafter(1.0, 0.0)) == 2);
}

TEST_CASE("random numbers differ by each argument, and never by platform") {
    std::set<double> numbers;
    for (int index = 0; index < 256; ++index) {
        numbers.insert(uniform_at(index % 4, index / 4 % 4, index / 16 % 4, index / 64));
    }
    CHECK(numbers.size() == 256);
    CHECK(uniform_at(1, 2, 3, 4) == 0.16120795754059503);
}

TEST_CASE("weights are accurate over the whole range of exp") {
    LogitRow logits;
    for (int step = 0; step < 8600; ++step) {
        logits.push_back(static_cast<float>(-step) / 100);
    }
    std::vector<float> weights;
    fill_weights(logits, 0, weights);
    double worst = 0;
    for (int index = 0; index < count(logits); ++index) {
        worst = std::max(worst, std::abs((weights[index] / std::exp(double{logits[index]})) - 1));
    }
    CHECK(worst < 1e-5);
    fill_weights({0, -88, -1e30F, dropped}, 0, weights);
    CHECK(weights == std::vector<float>{1, 0, 0, 0});
}

TEST_CASE_FIXTURE(Drawing, "a head must reach top_p, but exceed typical") {
    model_gives({{0, 1}, {1, 1}, {2, 1}, {3, 1}});
    SUBCASE("top-p") {
        settings.top_p = 0.5F;
        check_left({{0, 0.5}, {1, 0.5}});
    }
    SUBCASE("typical") {
        settings.typical = 0.5F;
        check_left({{0, 1 / 3.0}, {1, 1 / 3.0}, {2, 1 / 3.0}});
    }
}

TEST_CASE_FIXTURE(Drawing, "a token that the model suppresses is never drawn") {
    const_cast<Tokens&>(vocabulary.special_tokens().suppressed) = {1, 2};
    settings.logit_bias = {{1, 100}};
    check_left({{0, 0.25}, {3, 0.75}});
}

TEST_CASE_FIXTURE(Drawing, "when nothing is left there is no token, and the state stays") {
    settings.mirostat = 2;
    REQUIRE(draw() != no_token);
    const double mu = state.mirostat_mu;
    TokenMask allowed(vocabulary.size());
    for (const Token token : {0, 1, 7}) {
        allowed.add(token);
    }
    input.allowed = &allowed;
    bans = {0};
    settings.logit_bias = {{1, dropped}};
    CHECK(draw() == no_token);
    CHECK(state.mirostat_mu == mu);
    CHECK(sampler.last_scores(3).empty());
}

TEST_CASE_FIXTURE(Drawing, "a logit that is not a number is passed over, and a row of them is an error") {
    logits[1] = NAN;
    check_left({{0, 1 / 6.0}, {2, 2 / 6.0}, {3, 3 / 6.0}});
    logits.assign(logits.size(), NAN);
    CHECK_THROWS_AS(draw(), std::runtime_error);
    CHECK_THROWS_AS(raw_scores(logits.data(), count(logits), 0, 1), std::runtime_error);
}

TEST_CASE_FIXTURE(Drawing, "DRY's penalty for a very long repeat is no ban") {
    history.assign(5000, 1);
    settings.dry_multiplier = 1;
    settings.top_k = 3;
    check_left({{0, 1 / 6.0}, {2, 2 / 6.0}, {3, 3 / 6.0}});
    bans = {0, 2, 3};
    check_left({{1, 1}});
}

TEST_CASE_FIXTURE(Drawing, "the infill sampler") {
    settings.infill_sampler = true;
    SUBCASE("pools tokens that begin one another, and drops unlikely text but not an end") {
        model_gives({{hel, 0.4}, {hell, 0.2}, {hello, 0.1}, {'x', 0.19}, {scripted::eos, 0.1}, {'y', 0.01}});
        check_left({{hel, 7 / 8.0}, {scripted::eos, 1 / 8.0}});
    }
    SUBCASE("keeps apart tokens that only share a beginning") {
        model_gives({{'h', 0.05}, {hel, 0.05}, {hell, 0.15}, {hello, 0.35}, {help, 0.4}});
        check_left({{help, 0.5}, {hello, 0.5}});
    }
    SUBCASE("ends when that is likely enough for the number of candidates") {
        model_gives({{'a', 0.4}, {'b', 0.3}, {scripted::eos, 0.1}, {scripted::turn_end, 0.2}});
        check_left({{scripted::eos, 1 / 3.0}, {scripted::turn_end, 2 / 3.0}});
    }
    SUBCASE("ends when no text is likely, unless that is banned") {
        model_gives(
            {{0, 1}, {1, 1.1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {scripted::eos, 0.01}, {scripted::turn_end, 0.02}});
        settings.top_k = 6;
        check_left({{scripted::turn_end, 1}});
        bans = {scripted::eos, scripted::turn_end};
        check_left({{1, 1}});
    }
}

TEST_CASE("the infill sampler counts at most 3,000 candidates in favour of ending") {
    std::vector<std::string> words(20000);
    std::generate(words.begin(), words.end(), [number = 100000]() mutable { return std::to_string(number++); });
    const scripted::ScriptedVocabulary vocabulary(true, words);
    LogitRow logits(vocabulary.size(), -20);
    logits['a'] = 0;
    logits[scripted::eos] = std::log(1e-4F);
    Candidates candidates;
    candidates.reset(logits.data(), vocabulary.size());
    apply_infill(candidates, vocabulary, scripted::eos);
    CHECK(candidates.best(1).front().token == 'a');
}

TEST_CASE_FIXTURE(Drawing, "no valid settings give a NaN, an empty draw or a banned token") {
    std::mt19937 random(1);
    const auto random_row = [&] {
        const float scale = std::array{0.0F, 0.01F, 0.01F, 1e27F}[random() % 4];
        LogitRow row(vocabulary.size());
        std::generate(row.begin(), row.end(), [&] { return (static_cast<float>(random() % 2000) - 1000) * scale; });
        row[5 + (random() % 8)] = std::array{0.0F, 0.0F, NAN, dropped, -dropped}[random() % 5];
        return row;
    };
    TokenMask allowed(vocabulary.size());
    for (const Token token : {0, 1, 3, 4, 5, 6, scripted::eos, hel}) {
        allowed.add(token);
    }
    bans = {0, scripted::eos};
    history.assign(300, 4);
    for (int round = 0; round < 3000; ++round) {
        CAPTURE(round);
        settings = wild_settings(random);
        REQUIRE(refused_field().empty());
        state = initial_sampler_state(settings);
        const LogitRow negative_logits = random_row();
        input.negative_logits = negative_logits.data();
        input.allowed = round % 2 == 0 ? &allowed : nullptr;
        for (input.position = 0; input.position < 2; ++input.position) {
            logits = random_row();
            REQUIRE(draw() != no_token);
            const auto scores = sampler.last_scores(4);
            REQUIRE(std::all_of(scores.begin(), scores.end(), [&](TokenScore score) {
                return std::isfinite(score.logprob) && score.token > 1 && score.token != scripted::eos &&
                       (input.allowed == nullptr || allowed.contains(score.token));
            }));
            REQUIRE(std::isfinite(state.mirostat_mu + state.adaptive_mean.sum));
        }
    }
}

TEST_CASE_FIXTURE(Drawing, "a setting that no stage could use is refused by name") {
    const auto refusal_with = [&](auto SamplingSettings::* field, std::decay_t<decltype(settings.*field)> value) {
        settings = {};
        settings.*field = std::move(value);
        return refused_field();
    };
    CHECK(refusal_with(&SamplingSettings::tfs, NAN) == "tfs");
    CHECK(refusal_with(&SamplingSettings::temperature, 2e6F) == "temperature");
    CHECK(refusal_with(&SamplingSettings::rep_pen, 0) == "rep_pen");
    CHECK(refusal_with(&SamplingSettings::dynatemp_exponent, -1) == "dynatemp_exponent");
    CHECK(refusal_with(&SamplingSettings::dry_allowed_length, -1) == "dry_allowed_length");
    for (const std::vector<int>& order : {std::vector<int>{}, {7}, {-1}, {5, 0, 5}}) {
        CHECK(refusal_with(&SamplingSettings::sampler_order, order) == "sampler_order");
    }
    for (const LogitBias entry : {LogitBias{-1, 0}, {vocabulary.size(), 0}, {0, NAN}, {0, INFINITY}}) {
        CHECK(refusal_with(&SamplingSettings::logit_bias, {entry}) == "logit_bias");
    }
    for (const auto& breakers : {std::vector<std::string>(257, "a"), {std::string(257, 'a')}}) {
        CHECK(refusal_with(&SamplingSettings::dry_sequence_breakers, breakers) == "dry_sequence_breakers");
    }
}
