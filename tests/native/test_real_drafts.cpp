// Drafts on llama.cpp's own memory and drafters. tests/engine/test_drafts.py makes the models.
#include "tests/native/rig.h"

#include <doctest/doctest.h>

#include <cmath>
#include <cstdlib>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

Rig rig_drafting(int longest, Sizes sizes = {}) {
    return Rig(real_model(sizes), on_a_slow_machine(), CutStyle::fine, {longest, DraftOptions::FixedCosts{0.01, 0.01}});
}

// No word comes twice, so that the text itself gives no drafts.
RequestOptions without_repeats(const std::string& prompt, int max_length) {
    RequestOptions options = asking(prompt, max_length);
    options.reply.sampling.temperature = 0;
    options.reply.sampling.presence_penalty = 50;
    options.reply.sampling.rep_pen_range = max_length;
    options.exact_cache = true;
    options.reply.top_logprobs = 0;
    return options;
}

} // namespace

TEST_CASE("drafts that are partly wrong leave the model's memory as if there had been none" *
          doctest::test_suite("real")) {
    Rig plain = rig_drafting(0);
    Rig drafting = rig_drafting(12);
    for (int seed = 0; seed < 3; ++seed) {
        RequestOptions options = without_repeats(prose(60 + (40 * seed), seed), 36);
        const Job& expected = plain.complete(options);
        Tokens flawed(expected.tokens().end() - expected.length(), expected.tokens().end());
        flawed[7 + seed] = flawed[25] = flawed[0];
        options.prediction = plain.model.vocabulary->detokenize(flawed, false);
        drafting.submit(options);
    }
    drafting.finish_all();
    for (const auto& [id, job] : drafting.jobs) {
        CHECK(job.text == plain.jobs.at(id).text);
        CHECK(job.usage().accepted_drafts > 15);
        CHECK(job.usage().drafted_tokens > job.usage().accepted_drafts);
    }
}

TEST_CASE("a drafter's guesses save steps and change nothing, through forks, bans and restores" *
          doctest::test_suite("real drafter")) {
    const Sizes sizes{256, 512, 3};
    Rig plain = rig_drafting(0, sizes);
    Rig drafting = rig_drafting(usual_longest_draft, sizes);
    REQUIRE(drafting.model.drafter != nullptr);
    const auto both = [&](std::vector<RequestOptions> requests) {
        for (RequestOptions& options : requests) {
            options.cache_key = std::to_string(plain.jobs.size()); // or a retry would draft from the first reply
            plain.submit(options);
            drafting.submit(options);
        }
        plain.finish_all();
        drafting.finish_all();
    };
    const std::string card = prose(200, 1);
    both({without_repeats(card + " one", 20)});
    both({without_repeats(card + " two", 20), without_repeats(card + " and three", 14)});
    RequestOptions banning = without_repeats(card + " one", 20);
    banning.reply.bans = {{plain.jobs.at(0).text.substr(30, 20)}};
    both({banning});
    both({without_repeats(prose(380, 2), 20), without_repeats(prose(380, 3), 20)});
    both({without_repeats(card + " one" + plain.jobs.at(0).text + " four", 12)});

    // Long drafts on both sides of a short one, which a recurrent model computes in two passes.
    std::vector<RequestOptions> uneven;
    for (int seed = 4; seed < 7; ++seed) {
        RequestOptions& options = uneven.emplace_back(without_repeats(prose(30, seed), 24));
        options.prediction = seed == 5 ? "" : rig_drafting(0, sizes).complete(options).text;
    }
    both(uneven);

    const bool is_wrong = std::getenv("KCPP_TEST_DRAFTER_IS_WRONG") != nullptr;
    int drafted = 0;
    int accepted = 0;
    for (const auto& entry : drafting.jobs) {
        const auto id = entry.first;
        const auto& job = entry.second;
        CAPTURE(id);
        CHECK(job.text == plain.jobs.at(id).text);
        const std::vector<ScoredToken>& expected = plain.jobs.at(id).scores;
        const auto is_close = [](const ScoredToken& left, const ScoredToken& right) {
            return std::abs(left.logprob - right.logprob) < 0.03F;
        };
        CHECK(std::equal(job.scores.begin(), job.scores.end(), expected.begin(), expected.end(), is_close));
        CHECK((is_wrong || job.usage().accepted_drafts > 0));
        drafted += job.usage().drafted_tokens;
        accepted += job.usage().accepted_drafts;
    }
    CHECK(!drafting.jobs.at(3).events.back().rewinds.empty());
    CHECK((is_wrong || accepted > 30));
    CHECK(drafted > accepted + 3);
}
