#include "tests/native/rig.h"

#include <doctest/doctest.h>

#include <random>

using namespace kcpp;
using namespace kcpp::testing;

TEST_CASE("a reply ends with the right reason and counts") {
    Rig rig(MemoryKind::rewindable);
    const auto ending = [&](const std::string& prompt, int max_length, std::vector<std::string> stops = {}) {
        RequestOptions options = asking(prompt, max_length);
        options.reply.stops = std::move(stops);
        const Job& job = rig.complete(options);
        return std::tuple(job.text, job.reason(), job.usage().generated_tokens, job.events.back().text);
    };
    using Ending = std::tuple<std::string, FinishReason, int, std::string>;
    CHECK(ending("[[héllo]]", 99) == Ending("héllo", FinishReason::end_token, 7, ""));
    CHECK(ending("[[one<|im_end|>two]]", 99) == Ending("one", FinishReason::end_token, 4, ""));
    CHECK(ending("[[héllo]]", 2) == Ending("h", FinishReason::length, 2, ""));
    CHECK(ending("[[one, two]]", 99, {", t"}) == Ending("one", FinishReason::stop_string, 6, ", t"));
    CHECK(ending("[[one,]]", 99, {", t"}) == Ending("one,", FinishReason::end_token, 5, ""));
    CHECK(ending("[[a<|tool|>b]]", 99) == Ending("ab", FinishReason::end_token, 4, ""));
    CHECK(ending("[[a<|tool|>b]]", 99, {"<|tool|>"}) == Ending("a", FinishReason::stop_string, 2, "<|tool|>"));
}

TEST_CASE("the seed alone decides the draws") {
    RequestOptions options = asking("Once", 40);
    const std::string first = reply_alone(options);
    CHECK(reply_alone(options) == first);
    options.reply.sampling.seed = 8;
    CHECK(reply_alone(options) != first);
}

TEST_CASE("replies get a token at every step while a long prompt is read beside them") {
    Rig rig(MemoryKind::rewindable);
    const Job& writer = rig.submit(asking("Once", 200));
    rig.step();
    const Job& reader = rig.submit(asking(prose(900, 1), 5));
    const Job& brief = rig.submit(asking("Quick", 3));
    for (size_t steps = 1; steps <= 20; ++steps) {
        rig.step();
        REQUIRE(writer.text.size() == 1 + steps);
    }
    CHECK(brief.finished());
    CHECK(reader.text.empty());
    CHECK(reader.events.back().kind == EventKind::progress);
    CHECK(reader.usage().read_tokens > 200);
}

TEST_CASE("a short prompt shares its step with only a little of a long one") {
    Rig rig(MemoryKind::rewindable, {1024, 4096, 4, 512});
    rig.submit(asking(prose(900, 1), 5));
    const Job& brief = rig.submit(asking("Quick", 3));
    rig.step();
    CHECK(brief.text.size() == 1);
    CHECK(rig.runner().batch_sizes.back() == 6 + 16);
}

TEST_CASE("the chunk beside running replies follows the measured speed") {
    const auto chunk_at = [](double tokens_per_second) {
        ChunkPacer pacer;
        pacer.record(100, 100 / tokens_per_second);
        pacer.record(1, 5);
        return pacer.chunk(512);
    };
    CHECK(chunk_at(10) == 16);
    CHECK(chunk_at(350) == 64);
    CHECK(chunk_at(1e12) == 512);
}

TEST_CASE("requests beyond the limit wait their turn") {
    Rig rig(MemoryKind::rewindable, {1024, 4096, 2});
    for (int user = 0; user < 5; ++user) {
        rig.submit(asking(prose(5, user), 20));
    }
    rig.step();
    rig.step();
    CHECK(rig.runner().batch_sizes.back() == 2);
    CHECK(rig.jobs.at(2).events.empty());
    rig.finish_all();
    CHECK(rig.jobs.at(4).text == reply_alone(asking(prose(5, 4), 20)));
}

TEST_CASE("when replies outgrow the pool, the youngest pauses and then goes on as if nothing had happened") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind, {512, 512});
        const Job& oldest = rig.submit(asking(prose(50, 0), 400));
        rig.submit(asking(prose(50, 1), 400));
        const Job& youngest = rig.submit(asking(prose(50, 2), 400));
        rig.step_until([&] { return oldest.finished(); });
        CHECK(youngest.text.size() > 64);
        CHECK(youngest.text.size() < 200);
        rig.finish_all();
        for (const auto& [id, job] : rig.jobs) {
            CHECK(job.text == reply_alone(asking(prose(50, static_cast<int>(id)), 400)));
            CHECK(job.usage().read_tokens + job.usage().reused_tokens == 51);
        }
    }
}

TEST_CASE("cancelling ends a request at the next step, and what it read stays useful") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind, {1024, 4096, 2});
        const Job& writer = rig.submit(asking("Once", 200));
        const Job& reader = rig.submit(asking(prose(900, 1), 10));
        const Job& waiter = rig.submit(asking("Later", 10));
        rig.step_until([&] { return writer.text.size() == 10; });
        for (const auto& [id, job] : rig.jobs) {
            job.request->cancel();
        }
        rig.step();
        for (const Job* job : {&writer, &reader, &waiter}) {
            CHECK(job->reason() == FinishReason::cancelled);
        }
        CHECK(writer.text == reply_alone(asking("Once", 10)));
        const Job& again = rig.complete(asking(prose(900, 1), 10));
        CHECK(again.usage().reused_tokens >= reader.usage().read_tokens);
        CHECK(again.usage().reused_tokens > 100);
        CHECK(again.text == reply_alone(asking(prose(900, 1), 10)));
    }
}

TEST_CASE("a step that nobody waits for any more is interrupted, and none of it is kept") {
    Rig rig(MemoryKind::rewindable);
    const Job& job = rig.submit(asking(prose(900, 1), 10));
    int computed = 0;
    rig.runner().after_each_token = [&] {
        if (++computed == 40) {
            job.request->cancel();
        }
    };
    rig.finish_all();
    CHECK(computed == 40);
    CHECK(job.reason() == FinishReason::cancelled);
    CHECK(rig.runner().used_cells() == 32);
}

TEST_CASE("a rewound request writes the same again, at the cost of a short replay") {
    for (const MemoryKind kind : memory_kinds) {
        for (const int kept : {0, 1, 127, 135, 290, 299, 300}) {
            CAPTURE(kept);
            RequestOptions options = asking(prose(400, 1), 320);
            options.stream = false;
            options.reply.sampling.rep_pen = 1.3F;
            options.reply.sampling.rep_pen_range = 20;
            Rig rig(kind);
            const Job& job = rig.submit(options);
            rig.step_until([&] { return job.length() == 300; });
            rig.scheduler.rewind(*job.request, kept);
            const int replay = 400 + kept - rig.scheduler.pool().length(0);
            CHECK(replay <= (kind == MemoryKind::rewindable ? 0 : 136));
            rig.finish_all();
            CHECK(job.text == reply_alone(options));
        }
    }
}

TEST_CASE("a failure ends the requests that it touched, and the engine goes on") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        const Job& failed = rig.complete(asking("[[!fail]]", 10));
        CHECK(failed.reason() == FinishReason::error);
        CHECK(failed.events.back().text == "the script asked for a failure");

        const Job& neighbour = rig.submit(asking("Once", 20));
        CHECK(rig.complete(asking("[[!nan]]", 10)).reason() == FinishReason::error);
        rig.finish_all();
        CHECK(neighbour.text == reply_alone(asking("Once", 20)));
    }
}

TEST_CASE("under any mix of arrivals, edits, cancels, rewinds and lack of room, each gets its own reply") {
    for (int seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
        Rig rig(memory_kinds.at(seed % 3), {256, 256 + below(300), 1 + below(5), 16 + below(40)});
        std::vector<RequestOptions> asked;
        while (asked.size() < 25 || rig.scheduler.has_work()) {
            if (asked.size() < 25 && below(12) == 0) {
                std::string prompt;
                if (!asked.empty() && below(4) != 0) {
                    const int earlier = below(asked.size());
                    prompt = std::get<std::string>(asked[earlier].prompt) + rig.jobs.at(earlier).text;
                    prompt.resize(below(2) == 0 ? prompt.size() : below(prompt.size()));
                }
                // A prompt fits, since its cut would depend on earlier ones. Its reply often does not.
                const bool is_guided = below(4) == 0;
                prompt += prose(1 + below(90), below(1000));
                prompt.resize(std::min(count(prompt), is_guided ? 80 : 230));
                asked.push_back(asking(prompt, 1 + below(150)));
                asked.back().stream = below(2) == 0;
                if (is_guided) {
                    asked.back().negative_prompt = prose(1 + below(20), below(3));
                    asked.back().reply.sampling.guidance_scale = 1.5F;
                    asked.back().max_context_length = 120;
                }
                rig.submit(asked.back());
            }
            if (!asked.empty()) {
                const int index = below(asked.size());
                Request& request = *rig.jobs.at(index).request;
                if (below(30) == 0) {
                    rig.runner().after_each_token = [&request] { request.cancel(); };
                } else if (below(10) == 0 && !asked[index].stream && !rig.jobs.at(index).finished() &&
                           request.text(main_lane).dropped() == 0) {
                    rig.scheduler.rewind(request, below(request.reply().length() + 1));
                }
            }
            rig.step();
            rig.runner().after_each_token = nullptr;
        }
        for (const auto& [id, job] : rig.jobs) {
            REQUIRE(job.finished());
            // Memory that cannot shift loses as much of a full context as a request for exact reuse does.
            asked[id].exact_cache = !rig.runner().shape().can_shift;
            const std::string alone = reply_alone(asked[id], 256);
            CHECK(job.reason() != FinishReason::error);
            CHECK(job.text == (job.reason() == FinishReason::cancelled ? alone.substr(0, job.text.size()) : alone));
        }
    }
}

TEST_CASE("room that the books did not foresee is found by evicting, then pausing; a lost checkpoint by rereading") {
    Rig rig(MemoryKind::window);
    rig.complete(asking(prose(100, 1), 50));
    rig.runner().refusals = 1;
    CHECK(rig.complete(asking(prose(100, 1), 50)).usage().read_tokens == 101);

    rig.submit(asking(prose(100, 2), 50));
    rig.submit(asking(prose(100, 3), 50));
    rig.step();
    rig.runner().refusals = 2;
    rig.finish_all();
    for (const int id : {1, 2, 3}) {
        CHECK(rig.jobs.at(id).text == reply_alone(asking(prose(100, id), 50)));
    }
}
