// Drafts through the scheduler: they change no reply, and save steps where they can.
#include "adapter/drafting/draft_model.h"
#include "tests/native/rig.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <numeric>
#include <random>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

DraftOptions costing(double row, double drafter = 0, int longest = usual_longest_draft) {
    return {longest, DraftOptions::FixedCosts{row, drafter}};
}

// The script itself as a draft model. It is right as long as it sees the whole text, and else babbles otherwise.
Model with_draft_model(Model model, MemoryKind kind = MemoryKind::rewindable, int view = 512) {
    Model small = scripted_model_of(kind, {view, 8 * view, 2, 64});
    model.drafter = std::make_shared<DraftModel>(std::move(small.runner), scripted::vocabulary_size, view);
    return model;
}

Rig drafting_rig(Model model, const DraftOptions& options) {
    return Rig(std::move(model), on_a_fast_machine(), CutStyle::fine, options);
}

int steps_of(Rig& rig, const RequestOptions& options, const std::string& expected) {
    const int before = count(rig.runner().batch_sizes);
    CHECK(rig.complete(options).text == expected);
    return count(rig.runner().batch_sizes) - before;
}

RequestOptions greedy(std::string prompt, int max_length) {
    RequestOptions options = asking(std::move(prompt), max_length);
    options.reply.sampling.temperature = 0;
    return options;
}

RequestOptions random_request(std::mt19937& random) {
    const auto chance = [&](int percent) { return static_cast<int>(random() % 100) < percent; };
    const int seed = static_cast<int>(random() % 1000);
    const std::string text = prose(20 + static_cast<int>(random() % 40), seed);
    RequestOptions options = asking(chance(40) ? "[[" + text + " " + text + "]]" : text, 20 + (seed % 70));
    ReplyOptions& reply = options.reply;
    reply.sampling.seed = random();
    reply.sampling.temperature = chance(30) ? 0 : 0.8F;
    if (chance(40)) {
        reply.bans = {{text.substr(8, 3)}, {"e "}, {"qu", false, false, 0.5F}};
    }
    if (chance(25)) {
        reply.grammar = GrammarSource(R"(root ::= ("name: " [a-z]{1,6} ", and ")+)", false, "root", {});
    }
    if (chance(25)) {
        reply.sampling.dry_multiplier = 4;
        reply.sampling.dry_penalty_last_n = 256;
    }
    reply.sampling.xtc_probability = chance(25) ? 0.5F : 0;
    reply.sampling.xtc_threshold = 0.05F;
    reply.sampling.mirostat = chance(25) ? 1 + (seed % 2) : 0;
    reply.sampling.adaptive_target = chance(15) ? 0.3F : -1;
    if (chance(25)) {
        options.negative_prompt = prose(12, seed + 1);
        reply.sampling.guidance_scale = 1.5F;
    }
    if (chance(30)) {
        reply.stops = {text.substr(15, 2), "z "};
    }
    reply.top_logprobs = chance(20) ? 2 : -1;
    options.max_context_length = chance(20) ? 128 : 0;
    options.exact_cache = true;
    options.stream = chance(70);
    return options;
}

} // namespace

TEST_CASE("any request writes the same tokens with drafts as without, on every kind of memory") {
    for (const MemoryKind kind : memory_kinds) {
        std::mt19937 random(11 + static_cast<int>(kind));
        Usage total;
        for (int round = 0; round < 12; ++round) {
            const Sizes sizes{256, round % 3 == 0 ? 512 : 2048, 16, 64};
            Model model = scripted_model_of(kind, sizes);
            const int view = round % 4 == 1 ? 96 : 512;
            model = round % 2 == 0 ? std::move(model)
                                   : with_draft_model(std::move(model), memory_kinds.at(round % 3), view);
            Rig drafting = drafting_rig(std::move(model), costing(0.01, 0.01));
            Rig plain(kind, sizes);
            for (int index = 0; index < 4; ++index) {
                RequestOptions options = random_request(random);
                options.prediction = plain.complete(options).text;
                for (int flaw = 0; flaw < 3 && !options.prediction.empty(); ++flaw) {
                    options.prediction[random() % options.prediction.size()] = 'k';
                }
                drafting.submit(options);
            }
            drafting.finish_all();
            for (const auto& [id, job] : drafting.jobs) {
                const Job& expected = plain.jobs.at(id);
                CAPTURE(round);
                REQUIRE(job.tokens() == expected.tokens());
                CHECK(job.text == expected.text);
                CHECK(job.reason() == expected.reason());
                CHECK(job.usage().trimmed_tokens == expected.usage().trimmed_tokens);
                CHECK(job.events.back().rewinds == expected.events.back().rewinds);
                const auto is_same = [](const ScoredToken& left, const ScoredToken& right) {
                    return left.token == right.token && left.logprob == right.logprob;
                };
                CHECK(std::equal(job.scores.begin(), job.scores.end(), expected.scores.begin(), expected.scores.end(),
                                 is_same));
                total.generated_tokens += job.usage().generated_tokens;
                total.drafted_tokens += job.usage().drafted_tokens;
                total.accepted_drafts += job.usage().accepted_drafts;
            }
        }
        CHECK(total.accepted_drafts > total.generated_tokens / 3);
        CHECK(total.drafted_tokens - total.accepted_drafts > total.generated_tokens / 10);
    }
}

TEST_CASE("text that the prompt holds takes few steps, and the counts add up") {
    const std::string text = prose(200, 1);
    for (const MemoryKind kind : memory_kinds) {
        Rig rig = drafting_rig(scripted_model_of(kind, {1024, 1024, 16, 512}), costing(0.05));
        const int steps = steps_of(rig, greedy("[[" + text + "]]", 200), text);
        CHECK(steps < 40);
        if (kind == MemoryKind::rewindable) {
            const Usage& usage = rig.jobs.at(0).usage();
            const std::vector<int>& sizes = rig.runner().batch_sizes;
            CHECK(usage.accepted_drafts == 200 - steps);
            CHECK(usage.drafted_tokens == std::accumulate(sizes.end() - steps + 1, sizes.end(), 0) - (steps - 1));
        }
    }
}

TEST_CASE("a prediction, and the reply that a retry replaces, are drafts for their owner alone") {
    RequestOptions options = asking(prose(30, 2), 120);
    const std::string reply = reply_alone(options);
    Rig rig = drafting_rig(scripted_model_of(MemoryKind::rewindable), costing(0.1));
    CHECK(steps_of(rig, options, reply) > 100);
    CHECK(steps_of(rig, options, reply) < 20);
    options.cache_key = "another";
    CHECK(steps_of(rig, options, reply) > 100);

    options.cache_key = "a third";
    options.prediction = reply.substr(0, 40) + "#" + reply.substr(41, 40) + "an insertion" + reply.substr(81);
    CHECK(steps_of(rig, options, reply) < 30);
    options.may_draft = false;
    CHECK(steps_of(rig, options, reply) == 120);
}

TEST_CASE("text that a grammar forces is drafted") {
    RequestOptions options = asking("A", 100);
    options.reply.grammar =
        GrammarSource(R"(root ::= "The quick brown " [a-z] " jumps over a lazy " [a-z] ".")", false, "root", {});
    Rig rig = drafting_rig(scripted_model_of(MemoryKind::rewindable), costing(0.1));
    CHECK(steps_of(rig, options, reply_alone(options)) <= 4);
}

TEST_CASE("a draft model that agrees is used, even on sampled text, and only while it is cheap enough") {
    const RequestOptions options = asking(prose(40, 3), 150);
    const std::string reply = reply_alone(options);
    for (const MemoryKind kind : memory_kinds) {
        Rig cheap =
            drafting_rig(with_draft_model(scripted_model_of(MemoryKind::rewindable), kind), costing(0.02, 0.05));
        CHECK(steps_of(cheap, options, reply) < 50);
    }
    Rig dear = drafting_rig(with_draft_model(scripted_model_of(MemoryKind::rewindable)), costing(0.1, 1.5));
    CHECK(steps_of(dear, options, reply) > 130);
}

TEST_CASE("a draft model that is wrong is dropped, tried now and then, and taken up again when it is right") {
    constexpr int view = 128;
    Model small = scripted_model_of(MemoryKind::rewindable, {view, 8 * view, 2, 64});
    const std::vector<int>& calls = dynamic_cast<scripted::ScriptedRunner&>(*small.runner).batch_sizes;
    Model model = scripted_model_of(MemoryKind::rewindable);
    model.drafter = std::make_shared<DraftModel>(std::move(small.runner), scripted::vocabulary_size, view);
    Rig rig = drafting_rig(std::move(model), costing(0.1, 0.2));

    const Job& wrong = rig.submit(greedy(prose(200, 4), 400));
    rig.step_until([&] { return wrong.length() >= 100; });
    const int early_calls = count(calls);
    rig.finish_all();
    CHECK(early_calls < 25);
    CHECK(count(calls) - early_calls >= 3);
    CHECK(count(calls) - early_calls < 25);

    CHECK(rig.complete(greedy("B", 100)).usage().accepted_drafts > 30);
}

TEST_CASE("a draft model that fails is left out, and the other sources go on") {
    Model small = scripted_model_of(MemoryKind::rewindable, {512, 4096, 2, 64});
    auto& failing = dynamic_cast<scripted::ScriptedRunner&>(*small.runner);
    Model model = scripted_model_of(MemoryKind::rewindable);
    model.drafter = std::make_shared<DraftModel>(std::move(small.runner), scripted::vocabulary_size, 512);
    Rig rig = drafting_rig(std::move(model), costing(0.1, 0.2));
    failing.refusals = 1000;
    rig.complete(greedy(prose(40, 4), 200));
    CHECK(failing.refusals > 975);
    const std::string text = prose(100, 5);
    CHECK(steps_of(rig, greedy("[[" + text + "]]", 100), text) < 25);
}

TEST_CASE("drafts keep to their limit, and are not made where rows are too dear") {
    const RequestOptions options = greedy("[[" + prose(200, 5) + "]]", 200);
    const auto drafted = [&](const DraftOptions& costs) {
        Rig rig = drafting_rig(scripted_model_of(MemoryKind::rewindable, {1024, 1024, 4, 512}), costs);
        rig.complete(options);
        return *std::max_element(rig.runner().batch_sizes.begin() + 2, rig.runner().batch_sizes.end()) - 1;
    };
    CHECK(drafted(costing(0.01)) == usual_longest_draft);
    CHECK(drafted(costing(0.01, 0, 5)) == 5);
    CHECK(drafted(costing(0.01, 0, 0)) == 0);
    CHECK(drafted(costing(1)) == 0);
}

TEST_CASE("a step that finds no room gives up its drafts before any conversation") {
    Rig rig = drafting_rig(scripted_model_of(MemoryKind::rewindable), costing(0.01));
    rig.complete(asking(prose(300, 6), 1));
    const std::string text = prose(100, 7);
    const Job& job = rig.submit(greedy("[[" + text + "]]", 100));
    rig.step_until([&] { return job.length() > 20; });
    rig.runner().refusals = 1;
    rig.step();
    CHECK(rig.runner().batch_sizes.back() == 1);
    rig.finish_all();
    CHECK(job.text == text);
    CHECK(rig.complete(asking(prose(300, 6), 1)).usage().read_tokens == 1);
}

TEST_CASE("drafts go on after a shift and after a restore") {
    const std::string text = prose(120, 8);
    const std::string card = prose(100, 9);
    const std::string turns = prose(500, 10) + "[[" + text + "]]";
    Rig rig(scripted_model_of(MemoryKind::rewindable, {1024, 1024}), on_a_slow_machine(), CutStyle::fine,
            costing(0.05));
    rig.complete(greedy(card + prose(80, 11) + turns, 1));
    const Job& shifted = rig.complete(greedy(card + turns, 120));
    CHECK(shifted.usage().approximate_tokens > 400);
    rig.complete(asking(prose(900, 12), 1));
    const Job& restored = rig.complete(greedy(card + turns, 120));
    CHECK(restored.usage().reused_tokens > 600);
    for (const Job* job : {&shifted, &restored}) {
        CHECK(job->text == text);
        CHECK(job->usage().accepted_drafts > 90);
    }
}
