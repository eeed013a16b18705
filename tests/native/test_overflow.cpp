#include "tests/native/story.h"

#include <set>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

std::string seen_by_model(const Rig& rig) {
    return rig.model.vocabulary->detokenize(rig.scheduler.pool().tokens(last_used(rig)), true);
}

int tokens_read(const Rig& rig) {
    return std::accumulate(rig.runner().batch_sizes.begin(), rig.runner().batch_sizes.end(), 0);
}

} // namespace

TEST_CASE("a reply goes on past a full context, and what is pinned stays") {
    const std::string start = prose(40, 1);
    for (const MemoryKind kind : memory_kinds) {
        for (const std::string way : {"memory", "n_keep", "system"}) {
            CAPTURE(way);
            RequestOptions options = asking((way == "n_keep" ? start : "") + prose(100, 2), 700);
            options.memory = way == "memory" ? start : "";
            options.n_keep = way == "n_keep" ? 40 : 0;
            if (way == "system") {
                options.prompt.emplace<Chat>().messages =
                    R"([{"role": "system", "content": ")" + start + R"("}, {"role": "user", "content": "Go on."}])";
            }
            Rig rig(scripted_model_of(kind, {256, 256}), on_a_slow_machine());
            const Job& job = rig.complete(options);
            CHECK(job.usage().generated_tokens == 700);
            const int held = rig.scheduler.pool().length(last_used(rig));
            CHECK(job.usage().trimmed_tokens == job.usage().prompt_tokens + 699 - held);
            const std::string seen = seen_by_model(rig);
            CHECK(seen.find(start) == (way == "system" ? 22 : 3));
            CHECK(seen.substr(seen.size() - 80) == job.text.substr(job.text.size() - 81, 80));
            const int reread = tokens_read(rig) - 2 - job.usage().prompt_tokens - 699;
            CHECK((reread == 0) == (kind == MemoryKind::rewindable));
        }
    }
}

TEST_CASE("replies to one prompt go past a full context in the same step") {
    const RequestOptions options = asking(prose(200, 1), 150);
    Rig lone(scripted_model_of(MemoryKind::rewindable, {256, 256}), on_a_slow_machine());
    const std::string expected = lone.complete(options).text;
    Rig rig(scripted_model_of(MemoryKind::rewindable, {256, 2048}), on_a_slow_machine());
    rig.complete(asking(prose(200, 1), 1));
    for (int reply = 0; reply < 4; ++reply) {
        rig.submit(options);
    }
    rig.finish_all();
    for (RequestId id = 1; id <= 4; ++id) {
        CHECK(rig.jobs.at(id).reason() == FinishReason::length);
        CHECK(rig.jobs.at(id).text == expected);
    }
}

TEST_CASE("where text may not be lost, a reply ends at a full context") {
    RequestOptions options = asking(prose(99, 1), 700);
    options.refuse_overflow = true;
    Rig rig(MemoryKind::rewindable, {256, 256});
    const Job& job = rig.complete(options);
    CHECK(std::tuple(job.reason(), job.length(), job.usage().trimmed_tokens) ==
          std::tuple(FinishReason::length, 156, 0));
}

TEST_CASE("guidance and rewinds go on past a full context too") {
    for (const MemoryKind kind : memory_kinds) {
        RequestOptions options = asking(prose(60, 1), 500);
        options.negative_prompt = "not this";
        options.reply.sampling.guidance_scale = 1.5F;
        options.stream = false;
        Rig rig(scripted_model_of(kind, {256, 512}), on_a_slow_machine());
        const Job& job = rig.submit(options);
        rig.step_until([&] { return job.length() == 450; });
        const Tokens before = job.tokens();
        for (const int kept : {440, 300, 20}) {
            rig.scheduler.rewind(*job.request, kept);
            rig.step_until([&] { return job.length() == kept + 1; });
            const Tokens& held = rig.scheduler.pool().tokens(0);
            CHECK(held == Tokens(job.request->tokens(main_lane).begin(), job.request->tokens(main_lane).end() - 1));
            CHECK(std::equal(held.end() - 20, held.end(), job.tokens().end() - 21));
        }
        rig.finish_all();
        CHECK(job.length() == 500);
        // Back before the first loss, it sees all again.
        CHECK(std::equal(before.begin(), before.begin() + 200, job.tokens().begin()));
    }
}

TEST_CASE("the cut stays put while the end is edited, and moves seldom as it grows") {
    Rig rig(scripted_model_of(MemoryKind::recurrent));
    const auto trimmed = [&](int length) {
        return rig.complete(asking(turns(0, 60).substr(0, length), 1)).usage().trimmed_tokens;
    };
    const int cut = trimmed(2000);
    CHECK(cut >= 2001 - 1023);
    for (const int length : {2010, 1960, 2015, 1900}) {
        CHECK(trimmed(length) == cut);
    }
    std::set<int> cuts;
    for (int length = 2000; length < 2320; length += 4) {
        cuts.insert(trimmed(length));
    }
    CHECK(cuts.size() <= 11);
    CHECK(trimmed(1000) == 0);
}

TEST_CASE("smart context halves a prompt that its client keeps full, and the next turns are quick") {
    Rig rig(scripted_model_of(MemoryKind::recurrent), on_a_slow_machine(), CutStyle::halving);
    int rereads = 0;
    for (int roll = 0; roll < 14; ++roll) {
        RequestOptions options = asking(turns(roll, 18 + roll), 10);
        options.memory = prose(70, 1);
        const Usage usage = rig.complete(options).usage();
        CHECK(usage.prompt_tokens > 450);
        rereads += usage.read_tokens > 50 + checkpoint_margin ? 1 : 0;
    }
    CHECK(rereads == 2);
    CHECK(rig.complete(asking(turns(40, 50), 10)).usage().trimmed_tokens == 0);
}
