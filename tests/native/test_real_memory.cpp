// Rewinding, sharing and pausing on llama.cpp's own memory. pytest runs this suite once for each kind of model.
#include "tests/native/rig.h"

#include <doctest/doctest.h>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

RequestOptions greedy(const Tokens& prompt, int max_length) {
    RequestOptions options = asking("", max_length);
    options.prompt = prompt;
    options.stream = false;
    options.reply.sampling.temperature = 0;
    options.reply.ban_eos_token = true;
    return options;
}

Tokens random_tokens(int length, int seed) {
    Tokens tokens;
    for (const char letter : prose(length, seed)) {
        tokens.push_back(1000 + (letter * 37) + (count(tokens) % 31));
    }
    return tokens;
}

// Rounding differs with the batch, and can turn a near tie. So each token is checked against a cold read of the text
// before it: it must be the best there, or next to it.
void check_against_cold_read(const Job& job) {
    static const Model reference = real_model({2048, 2048, 1});
    Runner& runner = *reference.runner;
    runner.remove(0, 0, to_the_end);
    const Tokens& tokens = job.tokens();
    REQUIRE(job.reason() == FinishReason::length);
    Batch batch;
    for (int position = 0; position + 1 < count(tokens); ++position) {
        const bool predicts_reply = position + 1 >= job.request->prompt_length(main_lane);
        batch.push_back({tokens[position], position, 0, predicts_reply});
        if (predicts_reply || count(batch) == runner.shape().batch_size) {
            REQUIRE(runner.decode(batch, nullptr) == DecodeResult::done);
            if (predicts_reply) {
                const float* logits = runner.logits(count(batch) - 1);
                // The first few ids hold the end tokens, which are banned.
                const auto [worst, best] = std::minmax_element(logits + 3, logits + reference.vocabulary->size());
                REQUIRE(*best - logits[tokens[position + 1]] <= 0.005 * (*best - *worst));
            }
            batch.clear();
        }
    }
}

// By rank, since rounding can swap two near tokens.
void check_scores(const std::vector<ScoredToken>& scores, const std::vector<ScoredToken>& cold) {
    REQUIRE(scores.size() == 6);
    for (size_t rank = 1; rank < scores.size(); ++rank) {
        CHECK(std::abs(scores[rank].logprob - cold.at(rank).logprob) <= 0.01 * (1 - cold[rank].logprob));
    }
}

} // namespace

TEST_SUITE("real") {
    TEST_CASE("a request can be rewound") {
        Rig rig(real_model({2048, 2048}));
        const Job& job = rig.submit(greedy(random_tokens(900, 1), 160));
        for (const int kept : {149, 135, 60, 0}) {
            rig.step_until([&] { return job.length() == 150; });
            rig.scheduler.rewind(*job.request, kept);
            CHECK(rig.scheduler.pool().length(0) >= 892);
            rig.step_until([&] { return job.length() == 150; });
        }
        rig.finish_all();
        check_against_cold_read(job);
    }

    TEST_CASE("a prompt is shared with a running request, retried and continued") {
        Rig rig(real_model({2048, 2048}));
        const Job& first = rig.submit(greedy(random_tokens(600, 1), 60));
        rig.step_until([&] { return first.length() == 20; });
        rig.submit(greedy(random_tokens(620, 1), 30));
        rig.finish_all();
        rig.complete(greedy(first.tokens(), 20));
        rig.complete(greedy(random_tokens(600, 1), 20));
        for (const auto& [id, job] : rig.jobs) {
            CHECK(job.usage().reused_tokens >= (id == 0 ? 0 : 592));
            check_against_cold_read(job);
        }
    }

    TEST_CASE("after bans have sent a reply back, its memory holds exactly the tokens that were kept") {
        Rig rig(real_model({2048, 2048}));
        RequestOptions options = greedy(random_tokens(600, 1), 60);
        const Job& plain = rig.complete(options);
        for (const int position : {605, 630, 650}) {
            const Tokens phrase(plain.tokens().begin() + position, plain.tokens().begin() + position + 3);
            options.reply.bans.push_back({rig.model.vocabulary->detokenize(phrase, false)});
        }
        const Job& banned = rig.complete(options);
        CHECK_FALSE(banned.events.back().rewinds.empty());
        CHECK(banned.text.find(options.reply.bans.front().text) == std::string::npos);
        const Job& continued = rig.complete(greedy(banned.tokens(), 30));
        CHECK(continued.usage().reused_tokens == 659);
        check_against_cold_read(continued);
    }

    TEST_CASE("exact reuse from the pool, from RAM and from disk gives the logits of a cold read") {
        const TemporaryFolder folder;
        CacheOptions cache = on_a_slow_machine();
        cache.folder = folder.path.string();
        std::optional<Rig> rig(std::in_place, real_model({768, 768}), cache);
        RequestOptions options = greedy(random_tokens(600, 1), 1);
        options.reply.top_logprobs = 5;
        const std::vector<ScoredToken> cold = rig->complete(options).scores;
        for (const std::string tier : {"pool", "RAM", "disk"}) {
            CAPTURE(tier);
            if (tier == "RAM") {
                rig->complete(greedy(random_tokens(760, 2), 1));
            } else if (tier == "disk") {
                rig->shut_down();
                rig.emplace(real_model({1024, 1024}), cache);
            }
            const Job& job = rig->complete(options);
            CHECK(job.usage().reused_tokens >= 592);
            check_scores(job.scores, cold);
        }
    }

    TEST_CASE("a refresh gives spliced text the logits of a cold read") {
        Rig rig(real_model({1024, 2048}), on_a_slow_machine());
        Tokens prompt = random_tokens(600, 1);
        rig.complete(greedy(prompt, 1));
        prompt.erase(prompt.begin() + 200, prompt.begin() + 290);
        prompt.insert(prompt.begin() + 50, 30, 1234);
        RequestOptions options = greedy(prompt, 1);
        options.reply.top_logprobs = 5;
        CHECK((rig.complete(options).usage().approximate_tokens > 300) == rig.model.runner->shape().can_shift);
        rig.refresh_all();
        const Job& refreshed = rig.complete(options);
        CHECK(refreshed.usage().approximate_tokens == 0);
        CHECK(refreshed.usage().read_tokens <= 8);
        options.cache_prompt = false;
        check_scores(refreshed.scores, rig.complete(options).scores);
    }

    TEST_CASE("requests pause and resume in a full pool") {
        Rig rig(real_model({256, 256}));
        for (const int user : {1, 2, 3}) {
            rig.submit(greedy(random_tokens(20, user), 150));
        }
        rig.finish_all();
        for (const auto& [id, job] : rig.jobs) {
            check_against_cold_read(job);
        }
    }
}
