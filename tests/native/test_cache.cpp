#include "tests/native/rig.h"

#include <doctest/doctest.h>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

std::tuple<SequenceId, SequenceId, int> planned(const std::vector<Offer>& offers) {
    const ReusePlan plan = plan_reuse(offers);
    return {plan.source, plan.target, plan.keep};
}

int reused(Rig& rig, const std::string& prompt) {
    const Job& job = rig.complete(asking(prompt, 10));
    CHECK(job.text == reply_alone(asking(prompt, 10)));
    CHECK(job.usage().reused_tokens + job.usage().read_tokens == job.usage().prompt_tokens);
    return job.usage().reused_tokens;
}

} // namespace

TEST_CASE("a plan cuts a sequence only where little is lost, and otherwise shares its start") {
    const Offer empty;
    CHECK(planned({{1000, 900, 900, false, 1}, empty}) == std::tuple(0, 0, 900));
    CHECK(planned({{1000, 500, 500, false, 1}, empty}) == std::tuple(0, 1, 500));
    CHECK(planned({{1000, 900, 900, true, 1}, empty, empty}) == std::tuple(0, 1, 900));
    CHECK(planned({{1000, 600, 0, false, 1}, empty}) == std::tuple(0, 0, 600));
}

TEST_CASE("a plan with nothing to reuse takes an empty sequence, then the least recently used") {
    CHECK(planned({{50, 0, 0, false, 1}, {0, 0, 0, false, 9}}) == std::tuple(no_sequence, 1, 0));
    CHECK(planned({{50, 0, 0, true, 1}, {50, 0, 0, false, 3}, {50, 0, 0, false, 2}}) == std::tuple(no_sequence, 2, 0));
}

TEST_CASE("the next turn reads only what is new, and a retry next to nothing") {
    for (const MemoryKind kind : memory_kinds) {
        CAPTURE(static_cast<int>(kind));
        Rig rig(kind);
        const std::string story = prose(300, 1);
        const Job& first = rig.complete(asking(story, 50));
        CHECK(first.usage().reused_tokens == 0);
        const std::string next_turn = story + first.text + prose(40, 2);
        CHECK(reused(rig, next_turn) == 350);
        CHECK(reused(rig, next_turn) == (kind == MemoryKind::rewindable ? 390 : 383));
    }
}

TEST_CASE("an edit far back is read from there, or from the start where memory cannot go back") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        reused(rig, prose(300, 1));
        CHECK(reused(rig, prose(200, 1) + prose(100, 2)) == (kind == MemoryKind::rewindable ? 201 : 0));
    }
}

TEST_CASE("a side request and other chats leave a conversation cached") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        for (const int chat : {1, 2, 3}) {
            reused(rig, prose(400, chat));
        }
        reused(rig, "Title?");
        for (const int chat : {1, 2, 3}) {
            CHECK(reused(rig, prose(400, chat)) >= 393);
        }
    }
}

TEST_CASE("a prompt is shared with a request that is still writing, which is not disturbed") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        const Job& writer = rig.submit(asking(prose(200, 1), 200));
        rig.step_until([&] { return writer.text.size() == 50; });
        CHECK(reused(rig, prose(200, 1) + " more") >= 193);
        rig.finish_all();
        CHECK(writer.text == reply_alone(asking(prose(200, 1), 200)));
    }
}

TEST_CASE("requests that arrive together read and store their common start once") {
    Rig rig(MemoryKind::rewindable);
    for (const int user : {1, 2, 3, 4}) {
        rig.submit(asking(prose(500, 0) + prose(20, user), 5));
    }
    rig.finish_all();
    int read = 0;
    for (const auto& [id, job] : rig.jobs) {
        read += job.usage().read_tokens;
    }
    CHECK(read == 501 + (4 * 20));
    CHECK(rig.runner().used_cells() == 501 + (4 * 24));
}

TEST_CASE("a full pool takes only the end of an idle conversation") {
    Rig rig(MemoryKind::rewindable, {1024, 1024});
    reused(rig, prose(1000, 1));
    reused(rig, prose(100, 2));
    CHECK(reused(rig, prose(1000, 1)) > 850);
}

TEST_CASE("checkpoints keep to their budget, the newest last") {
    Rig rig(scripted_model_of(MemoryKind::recurrent), 1);
    reused(rig, prose(300, 1));
    reused(rig, prose(300, 2));
    CHECK(reused(rig, prose(300, 2)) == 293);
    CHECK(reused(rig, prose(300, 1)) == 0);
}

TEST_CASE("the prompt's checkpoint outlasts those of a long reply") {
    Rig rig(MemoryKind::recurrent);
    rig.complete(asking(prose(100, 1), 800));
    CHECK(reused(rig, prose(100, 1)) == 93);
}
