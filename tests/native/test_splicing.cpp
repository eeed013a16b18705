#include "tests/native/scripted/scripted_vocabulary.h"
#include "tests/native/story.h"

using namespace kcpp;
using namespace kcpp::testing;

namespace {

struct SlowMachine {
    Rig rig{scripted_model_of(MemoryKind::rewindable), on_a_slow_machine()};
    const std::string card = prose(99, 1);

    std::string story(int entry, int first, int last) const { return card + prose(30, entry) + turns(first, last); }
};

} // namespace

TEST_CASE_FIXTURE(SlowMachine, "a rolling story reads only its new turns") {
    ask(rig, card + turns(0, 16));
    for (int roll = 1; roll < 30; ++roll) {
        const Usage usage = ask(rig, card + turns(roll, 16 + roll));
        CHECK(usage.read_tokens == 50);
        CHECK(usage.approximate_tokens == 750);
    }
    CHECK(rig.runner().used_cells() == 909);
}

TEST_CASE_FIXTURE(SlowMachine, "a changed entry is read, with the newest stretch") {
    ask(rig, story(2, 0, 14));
    CHECK(ask(rig, story(3, 0, 14)).read_tokens == 30 + 128);
    CHECK(ask(rig, story(4, 3, 17)).read_tokens == 30 + 150);
    CHECK(ask(rig, story(4, 3, 17)).read_tokens == 1);
}

TEST_CASE_FIXTURE(SlowMachine, "exact reuse can be demanded, and scoring a prompt always does") {
    for (const bool scores : {false, true}) {
        ask(rig, story(2, 0, 14));
        ask(rig, story(3, 0, 14));
        RequestOptions options = asking(story(3, 0, 14), 10);
        (scores ? options.score_prompt : options.exact_cache) = true;
        CHECK(ask(rig, options).approximate_tokens == 0);
        CHECK(rig.runner().exact_length(last_used(rig)) == 839);
    }
}

TEST_CASE_FIXTURE(SlowMachine, "requests with another key, and negative prompts, take no approximate text") {
    ask(rig, card + "1" + turns(0, 14));
    RequestOptions other = asking(card + "2" + turns(0, 14), 10);
    other.cache_key = "someone else";
    CHECK(ask(rig, other).reused_tokens == 100);
    CHECK_FALSE(rig.runner().has_seen(last_used(rig), '1'));

    other.negative_prompt = "3";
    other.reply.sampling.guidance_scale = 1.5F;
    rig.complete(other);
    const SequenceId negative = rig.scheduler.pool().current().at(1);
    CHECK(rig.runner().exact_length(negative) == rig.scheduler.pool().length(negative));
}

TEST_CASE_FIXTURE(SlowMachine, "moving one branch leaves its siblings where they are, running or idle") {
    const RequestOptions long_reply = asking(card + turns(0, 12), 300);
    const Job& writer = rig.submit(long_reply);
    rig.step_until([&] { return writer.length() == 20; });
    CHECK(ask(rig, card + turns(2, 13)).read_tokens == 50);
    rig.finish_all();
    CHECK(writer.text == reply_alone(long_reply));
    const Usage continued = ask(rig, card + turns(0, 12) + writer.text);
    CHECK(std::pair(continued.read_tokens, continued.approximate_tokens) == std::pair(1, 0));
}

TEST_CASE_FIXTURE(SlowMachine, "a branch that cannot be copied is read") {
    const Job& writer = rig.submit(asking(card + turns(0, 12), 100));
    rig.step_until([&] { return writer.length() == 20; });
    rig.runner().fails_to_save = true;
    CHECK(ask(rig, card + turns(2, 13)).approximate_tokens == 0);
    rig.finish_all();
    CHECK_FALSE(rig.runner().fails_to_save);
    CHECK(rig.scheduler.pool().busy_cells() == 0);
}

TEST_CASE_FIXTURE(SlowMachine, "several requests splice in one batch") {
    const auto chat = [&](int user, int entry) { return story(entry, 100 * user, (100 * user) + 12); };
    for (const int user : {0, 1, 2, 3}) {
        ask(rig, chat(user, 2 + user));
    }
    std::vector<const Job*> jobs;
    for (const int user : {0, 1, 2, 3}) {
        jobs.push_back(&rig.submit(asking(chat(user, 10 + user), 10)));
    }
    rig.finish_all();
    for (const int user : {0, 1, 2, 3}) {
        CHECK(jobs[user]->usage().read_tokens == 30 + 128);
        CHECK(jobs[user]->text == reply_alone(asking(chat(user, 10 + user), 10)));
    }
}

TEST_CASE_FIXTURE(SlowMachine, "a request that is stopped in a gap leaves the story cached") {
    ask(rig, story(2, 0, 4));
    ask(rig, story(2, 0, 14));
    const std::string changed = card + prose(100, 3) + turns(0, 14);
    const Job& stopped = rig.submit(asking(changed, 10));
    rig.step();
    REQUIRE(rig.scheduler.pool().parked_tokens(last_used(rig)) > 0);
    stopped.request->cancel();
    rig.finish_all();
    CHECK(ask(rig, changed).read_tokens == 100 - 32 + 128);
}

TEST_CASE_FIXTURE(SlowMachine, "a document is not lent to others because its reader was stopped in a gap") {
    const std::string document = turns(0, 12);
    const std::string question = prose(130, 4);
    ask(rig, card + prose(100, 2) + document + question);
    const Job& stopped = rig.submit(asking(card + prose(100, 3) + document + question, 10));
    rig.step();
    REQUIRE(rig.scheduler.pool().parked_tokens(last_used(rig)) > 0);
    stopped.request->cancel();
    rig.finish_all();
    CHECK(ask(rig, card + prose(100, 5) + document + prose(130, 6)).approximate_tokens == 0);
}

TEST_CASE_FIXTURE(SlowMachine, "text is read again before it passes the bound on staleness") {
    ask(rig, story(2, 0, 14));
    std::vector<int> cold_reads;
    for (int entry = 1; entry <= 20; ++entry) {
        if (ask(rig, story(2 + entry, 0, 14)).approximate_tokens == 0) {
            cold_reads.push_back(entry);
        }
    }
    CHECK(cold_reads == std::vector{(1024 / 60) + 1});
}

TEST_CASE_FIXTURE(SlowMachine, "idle time makes the text exact, and a refresh that is stopped loses nothing") {
    ask(rig, story(2, 0, 14));
    ask(rig, story(3, 1, 15));
    CHECK(rig.cache().refresh_some([] { return false; }));
    const int exact = rig.runner().exact_length(last_used(rig));
    CHECK(exact == 130 + 32);

    int computed = 0;
    rig.runner().after_each_token = [&] { ++computed; };
    rig.cache().refresh_some([&] { return computed == 5; });
    CHECK(computed == 5);
    rig.check_books();
    CHECK(rig.runner().exact_length(last_used(rig)) == exact);

    rig.refresh_all();
    CHECK(rig.runner().exact_length(last_used(rig)) == 839);
    const Usage usage = ask(rig, story(3, 1, 15));
    CHECK(std::pair(usage.read_tokens, usage.approximate_tokens) == std::pair(1, 0));
}

TEST_CASE("a reply that comes back in other tokens costs no reread, on any kind of memory") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(scripted_model_of(kind, {}, {"ab"}), on_a_slow_machine());
        Tokens written = rig.model.vocabulary->tokenize("<s>" + turns(0, 2));
        written.insert(written.end(), {'a', 'b'});
        written.resize(written.size() + 300, 'x');
        RequestOptions first = asking("", 0);
        first.prompt = written;
        rig.complete(first);

        RequestOptions next = asking(turns(0, 2) + "ab" + std::string(300, 'x') + " more", 1);
        const Job& job = rig.complete(next);
        CHECK(job.usage().read_tokens == 5);
        CHECK(job.usage().prompt_tokens == count(written) - 1 + 5);
        CHECK(job.usage().reused_tokens == count(written) - 1);
        next.exact_cache = true;
        CHECK(rig.complete(next).usage().read_tokens > 300);
    }
}
