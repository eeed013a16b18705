#include "tests/native/story.h"

using namespace kcpp;
using namespace kcpp::testing;

namespace {

int reused(Rig& rig, const std::string& prompt) {
    return ask(rig, prompt).reused_tokens;
}

} // namespace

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

TEST_CASE("an edit is read from there, or from a checkpoint at a message not far before") {
    for (const MemoryKind kind : memory_kinds) {
        for (const int edited : {17, 14, 10}) {
            CAPTURE(edited);
            Rig rig(kind);
            reused(rig, turns(0, 18));
            const int unchanged = 1 + (50 * edited) + 20;
            const int found = reused(rig, turns(0, 18).substr(0, unchanged - 1) + "EDIT" + turns(edited + 1, 18));
            CHECK(found >= (kind == MemoryKind::rewindable ? unchanged : unchanged - (901 - unchanged)));
            CHECK((kind == MemoryKind::rewindable || found % 50 == 1));
        }
    }
}

TEST_CASE("a note that moves with the end costs a few turns, however long the chat") {
    Rig rig(MemoryKind::recurrent);
    for (int length = 6; length < 20; ++length) {
        const Usage usage = ask(rig, turns(0, length - 2) + "[A note.]\n" + turns(length - 2, length));
        CHECK((length == 6 || usage.read_tokens <= 270));
    }
}

TEST_CASE("the number of checkpoints and their interval can be set") {
    const auto lengths = [](int most, int interval) {
        CacheOptions cache = on_a_fast_machine();
        cache.checkpoints = most;
        cache.checkpoint_interval = interval;
        Rig rig(scripted_model_of(MemoryKind::window), cache);
        reused(rig, prose(899, 1));
        return rig.scheduler.pool().offer(0).checkpoints;
    };
    CHECK(lengths(0, 128).empty());
    CHECK(lengths(1, 128) == std::vector{892});
    CHECK(lengths(3, 32) == std::vector{820, 860, 892});
}

TEST_CASE("where two chats have parted, a checkpoint serves the third") {
    Rig rig(MemoryKind::recurrent);
    for (const int chat : {1, 2}) {
        reused(rig, prose(200, 0) + prose(700, chat));
    }
    CHECK(reused(rig, prose(200, 0) + prose(700, 3)) == 201);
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

TEST_CASE("they read it once where memory cannot be rewound too") {
    for (const MemoryKind kind : {MemoryKind::window, MemoryKind::recurrent}) {
        Rig rig(kind);
        for (const int user : {1, 2, 3, 4}) {
            rig.submit(asking(prose(500, 0) + prose(70, user), 5));
        }
        rig.finish_all();
        CHECK(rig.jobs.at(3).usage().read_tokens == 70);
    }
}

TEST_CASE("a full pool takes only the end of an idle conversation") {
    CacheOptions cache = on_a_fast_machine();
    cache.ram_bytes = 0;
    Rig rig(scripted_model_of(MemoryKind::rewindable, {1024, 1024}), cache);
    reused(rig, prose(1000, 1));
    reused(rig, prose(100, 2));
    CHECK(reused(rig, prose(1000, 1)) > 850);
}

TEST_CASE("checkpoints keep to their budget, the newest last") {
    CacheOptions cache = on_a_fast_machine();
    cache.ram_bytes = 1;
    Rig rig(scripted_model_of(MemoryKind::recurrent), cache);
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
