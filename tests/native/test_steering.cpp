// Guidance, the reasoning budget, end tokens and scores, through the scheduler.
#include "tests/native/rig.h"
#include "tests/native/scripted/script.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

double logprob_after(const Tokens& context, Token token) {
    const std::vector<float> logits = scripted::logits_after(context, 0);
    const auto add = [](double sum, double logit) { return sum + std::exp(logit); };
    return logits[token] - std::log(std::accumulate(logits.begin(), logits.end(), 0.0, add));
}

RequestOptions guided(const std::string& prompt, const std::string& negative_prompt, int max_length) {
    RequestOptions options = asking(prompt, max_length);
    options.negative_prompt = negative_prompt;
    options.reply.sampling.guidance_scale = 3;
    options.reply.sampling.temperature = 0;
    return options;
}

// The script's own tags lie in an earlier turn, so that only `begun` opens a block in the prompt.
std::string turn(const std::string& script, const std::string& begun = "") {
    return "[[" + begun + script + "]]<|im_end|><|im_start|>assistant\n" + begun;
}

std::string thought(const std::string& prompt, int budget, const std::string& message = "") {
    RequestOptions options = asking(prompt, 60);
    options.reply.reasoning_budget = budget;
    options.reply.reasoning_budget_message = message;
    return reply_alone(options);
}

} // namespace

TEST_CASE("guidance mixes the logits of a second sequence that reads the negative prompt and follows the reply") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind, {1024, 1024, 1});
        const Job& job = rig.complete(guided(prose(100, 1), prose(50, 2), 20));
        Tokens main = rig.model.vocabulary->tokenize("<s>" + prose(100, 1));
        Tokens negative = rig.model.vocabulary->tokenize("<s>" + prose(50, 2) + "\n" + prose(100, 1));
        for (int left = 20; left > 0; --left) {
            std::vector<float> mixed = scripted::logits_after(main, 0);
            const std::vector<float> away = scripted::logits_after(negative, 0);
            std::transform(mixed.begin(), mixed.end(), away.begin(), mixed.begin(),
                           [](float logit, float other) { return other + (3 * (logit - other)); });
            main.push_back(static_cast<Token>(std::max_element(mixed.begin(), mixed.end()) - mixed.begin()));
            negative.push_back(main.back());
        }
        CHECK(job.tokens() == main);
        CHECK(rig.runner().batch_sizes.back() == 2);
    }
}

TEST_CASE("a guided request fits both of its sequences into a pool of one context") {
    Rig rig(MemoryKind::rewindable, {256, 256});
    const Job& job = rig.complete(guided(prose(200, 1), "Not this", 500));
    CHECK(job.reason() == FinishReason::length);
    CHECK(job.length() == 500);
    CHECK(count(job.request->tokens(main_lane)) <= 1 + ((256 - 9) / 2));
    CHECK_THROWS_AS(rig.submit(guided("Once", prose(200, 1), 5)), InvalidArgument);
}

TEST_CASE("a thinking block is closed when its budget is used, whoever opened it") {
    CHECK(thought(turn("<think>abcdefghijklmnopqrstuv"), 3).substr(0, 18) == "<think>abc</think>");
    CHECK(thought("<think>[[abcdefghijklmnopqrstuv]]", 3, " Done.").substr(0, 18) == "abc Done.</think>r");
    CHECK(thought("<think>[[abcdefghijk]]", 0) == "</think>ijk");
    CHECK(thought("<think>[[aébcdefghijk]]", 2) == "aé</think>jk");
}

TEST_CASE("the budget leaves alone a block that is closed, unlimited or merely mentioned") {
    CHECK(thought(turn("<think>ab</think>and so on"), 20) == "<think>ab</think>and so on");
    CHECK(thought("[[<think>abcdef]]", -1) == "<think>abcdef");
    CHECK(thought("<think></think>[[abcdef]]", 0) == "abcdef");
    CHECK(thought("What is <think>?<|im_end|>[[abcdef]]", 0) == "abcdef");
}

TEST_CASE("the tags come from the request, and may be control tokens") {
    RequestOptions options = asking(turn("<|tool|>abcdef"), 60);
    options.reply.reasoning_budget = 2;
    options.reply.reasoning_start = "<|tool|>";
    options.reply.reasoning_end = "<|middle|>";
    options.reply.render_special = true;
    CHECK(reply_alone(options) == "<|tool|>ab<|middle|>def");
}

TEST_CASE("a schema waits for the end of a thinking block that the prompt opened") {
    RequestOptions options = asking(turn("hm</think>nope", "<think>"), 60);
    options.reply.grammar = GrammarSource{R"({"const": 42})", true, "root", {}};
    CHECK(reply_alone(options).substr(0, 12) == "hm</think>42");
}

TEST_CASE("end tokens can be put off or passed by") {
    RequestOptions options = asking("[[a</s>b]]", 5);
    options.reply.min_tokens = 3;
    CHECK(reply_alone(options).size() == 3);
    options.reply.min_tokens = 0;
    options.reply.bypass_eos = options.reply.ban_eos_token = true;
    CHECK(reply_alone(options) == "ab");
    options.reply.render_special = true;
    CHECK(reply_alone(options) == "a</s>b</s></s>");
}

TEST_CASE("scores come with their text, are the model's own, and leave out a trimmed stop") {
    Rig rig(MemoryKind::rewindable);
    RequestOptions options = asking("Once", 40);
    options.reply.sampling.temperature = 2;
    const std::string free_text = reply_alone(options);
    options.reply.stops = {free_text.substr(30, 5)};
    options.reply.top_logprobs = 2;
    const Job& job = rig.complete(options);
    REQUIRE(job.scores.size() == 90);
    Tokens context = rig.model.vocabulary->tokenize("<s>Once");
    for (size_t index = 0; index < job.scores.size(); ++index) {
        const ScoredToken& score = job.scores[index];
        CHECK(score.rank == static_cast<int>(index % 3));
        CHECK(score.logprob == doctest::Approx(logprob_after(context, score.token)).epsilon(1e-4));
        if (score.rank == 2) {
            context.push_back(free_text[index / 3]);
        }
    }
    for (const Event& event : job.events) {
        CHECK((event.kind != EventKind::text || event.scores.size() == 3 * event.text.size()));
    }
}

TEST_CASE("a prompt is scored whole, though it is cached and others are writing") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind, {256, 320, 2, 16});
        RequestOptions options = asking(prose(239, 1), 0);
        rig.complete(options);
        rig.submit(asking("Once", 250));
        rig.step_until([&] { return rig.jobs.at(1).length() == 5; });
        options.score_prompt = true;
        const Job& job = rig.complete(options);
        CHECK(job.text.empty());
        const std::vector<ScoredToken>& scores = job.events.at(job.events.size() - 2).scores;
        REQUIRE(scores.size() == 240);
        CHECK(std::isnan(scores.front().logprob));
        for (int index = 1; index < count(scores); ++index) {
            const Tokens context(job.tokens().begin(), job.tokens().begin() + index);
            CHECK(scores[index].logprob == doctest::Approx(logprob_after(context, job.tokens()[index])).epsilon(1e-4));
        }
        options.prompt = prose(300, 1);
        CHECK_THROWS_AS(rig.submit(options), InvalidArgument);
    }
}

TEST_CASE("several replies to one prompt fork from one reading of it") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        RequestOptions options = asking(prose(39, 1), 20);
        for (const int seed : {1, 2, 3}) {
            options.reply.sampling.seed = seed;
            rig.submit(options);
        }
        rig.finish_all();
        CHECK(rig.jobs.at(2).text == reply_alone(options));
        CHECK(rig.jobs.at(1).text != rig.jobs.at(2).text);
        CHECK(rig.jobs.at(2).usage().read_tokens == (kind == MemoryKind::rewindable ? 1 : 8));
    }
}

TEST_CASE("a request without reuse reads everything, from an empty pool if it is alone") {
    Rig rig(MemoryKind::rewindable);
    RequestOptions options = asking(prose(99, 1), 1);
    rig.complete(options);
    rig.complete(asking(prose(99, 2), 1));
    options.cache_prompt = false;
    CHECK(rig.complete(options).usage().read_tokens == 100);
    CHECK(rig.runner().used_cells() == 100);
}
