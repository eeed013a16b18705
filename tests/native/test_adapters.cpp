// The scripted runner throws if a sequence is read with two sets, and its replies depend on the set.
#include "adapter/core_turns.h"
#include "adapter/embedding/pass_queue.h"
#include "tests/native/story.h"

#include <future>
#include <set>
#include <thread>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

AppliedAdapter applied(uint64_t content, float scale = 1) {
    return {std::make_shared<Adapter>(AdapterFile{"", AdapterKind::lora, content, ""}), scale, 0, to_the_end};
}

RequestOptions adapted(uint64_t content, std::string prompt, int max_length = 10) {
    RequestOptions options = asking(std::move(prompt), max_length);
    options.adapters = content == 0 ? AdapterSet() : AdapterSet({applied(content)});
    return options;
}

std::shared_ptr<EmbeddingJob> job_of(const std::vector<int>& lengths) {
    auto job = std::make_shared<EmbeddingJob>();
    for (const int length : lengths) {
        job->passages.push_back({Tokens(length), to_the_end, 0});
    }
    return job;
}

std::vector<int> next_lengths(PassQueue& queue) {
    std::vector<int> lengths;
    for (const PassMember& member : take_pass(queue, 100, 4)) {
        lengths.push_back(count(member.passage().tokens));
    }
    return lengths;
}

} // namespace

TEST_CASE("sets of adapters are equal where they compute alike") {
    const auto key = [](std::vector<AppliedAdapter> members) { return AdapterSet(std::move(members)).key(); };
    CHECK(key({applied(1), applied(2, 0.5F)}) == key({applied(2, 0.5F), applied(1), applied(3, 0)}));
    CHECK(key({applied(1, 0.5F), applied(1, 0.5F)}) == key({applied(1)}));
    CHECK(key({applied(1), applied(1, -1)}) == 0);
    const std::set keys{key({}),
                        key({applied(1)}),
                        key({applied(2)}),
                        key({applied(1, 2)}),
                        key({applied(1), applied(2, 2)}),
                        key({applied(1, 2), applied(2)})};
    CHECK(keys.size() == 6);
}

TEST_CASE("no tier lends anything to a request with other adapters") {
    for (const MemoryKind kind : memory_kinds) {
        const TemporaryFolder temporary;
        CacheOptions options = on_a_slow_machine();
        options.folder = temporary.path.string();
        const std::string prompt = prose(600, 1);
        {
            // The pool holds one text, so the others go to RAM.
            Rig rig(scripted_model_of(kind, {1024, 1024}), options);
            for (const int content : {0, 1, 2}) {
                CHECK(ask(rig, adapted(content, prompt)).reused_tokens == 0);
            }
            for (const int content : {0, 1, 2}) {
                CHECK(ask(rig, adapted(content, prompt)).reused_tokens > 500);
            }
            rig.shut_down();
        }
        Rig restarted(scripted_model_of(kind, {1024, 4096}), options);
        CHECK(ask(restarted, adapted(3, prompt)).reused_tokens == 0);
        for (const int content : {2, 1, 0}) {
            CHECK(ask(restarted, adapted(content, prompt)).reused_tokens > 500);
        }
    }
    CHECK(reply_alone(adapted(1, "a")) != reply_alone(adapted(2, "a")));
}

TEST_CASE("text is neither shifted for other adapters nor refreshed with them") {
    Rig rig(scripted_model_of(MemoryKind::rewindable), on_a_slow_machine());
    const std::string card = prose(100, 1);
    ask(rig, adapted(1, card + turns(0, 14)));
    CHECK(ask(rig, adapted(2, card + turns(2, 15))).reused_tokens == 0);
    CHECK(ask(rig, adapted(1, card + turns(2, 15))).approximate_tokens > 0);
    const SequenceId shifted = last_used(rig);
    const auto is_exact = [&] { return rig.runner().exact_length(shifted) == rig.scheduler.pool().length(shifted); };
    ask(rig, adapted(2, "another"));
    rig.refresh_all();
    CHECK_FALSE(is_exact());
    ask(rig, adapted(1, "another"));
    rig.refresh_all();
    CHECK(is_exact());
}

TEST_CASE("sets take turns with a long reply, and each reply is as it would be alone") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        const std::vector requests{adapted(1, "same", 400), adapted(0, "same", 70), adapted(2, "same", 70),
                                   adapted(1, "same", 5)};
        std::vector<Job*> jobs{&rig.submit(requests[0])};
        rig.step_until([&] { return jobs[0]->length() == 3; });
        for (size_t index = 1; index < requests.size(); ++index) {
            jobs.push_back(&rig.submit(requests[index]));
        }
        rig.step_until([&] { return jobs[1]->length() > 0 && jobs[2]->length() > 0; });
        CHECK(jobs[0]->length() <= AdapterTurns::most_steps);
        CHECK(jobs[1]->length() <= AdapterTurns::most_steps);
        const int before = jobs[0]->length();
        rig.step_until([&] { return jobs[1]->finished() && jobs[2]->finished(); });
        CHECK(jobs[0]->length() > before);
        CHECK_FALSE(jobs[0]->finished());
        rig.finish_all();
        for (size_t index = 0; index < requests.size(); ++index) {
            CHECK(jobs[index]->text == reply_alone(requests[index]));
        }
    }
}

TEST_CASE("replies with different adapters that outgrow the pool pause and resume") {
    Rig rig(MemoryKind::rewindable, {256, 320});
    std::vector<std::pair<RequestOptions, Job*>> jobs;
    for (const int content : {1, 2, 0}) {
        const RequestOptions options = adapted(content, prose(20, 1), 200);
        jobs.emplace_back(options, &rig.submit(options));
    }
    rig.finish_all();
    for (const auto& [options, job] : jobs) {
        CHECK(job->text == reply_alone(options, 256));
    }
}

TEST_CASE("an unloaded adapter lives as long as a request has it") {
    Rig rig(MemoryKind::rewindable);
    AdapterShelf shelf(rig.runner());
    shelf.load(7, {"", AdapterKind::lora, 1, ""});
    CHECK_THROWS_AS(shelf.load(7, {}), InvalidArgument);
    RequestOptions options = asking("a", 20);
    options.adapters = shelf.set_of({{7, 1, 0, 0}});
    const std::weak_ptr<const Adapter> adapter = options.adapters.members().front().adapter;
    const Job& job = rig.submit(std::move(options));
    rig.step();
    shelf.unload(7);
    shelf.free_unused();
    CHECK_THROWS_AS(shelf.set_of({{7, 1, 0, 0}}), InvalidArgument);
    rig.finish_all();
    CHECK(job.text == reply_alone(adapted(1, "a", 20)));
    rig.jobs.clear();
    CHECK_FALSE(adapter.expired());
    shelf.free_unused();
    CHECK(adapter.expired());
}

TEST_CASE("requests share passes in turn, and a long passage gets one to itself") {
    PassQueue queue{job_of({30, 31, 32, 33, 34}), job_of({5}), job_of({400, 6})};
    CHECK(next_lengths(queue) == std::vector{30, 5, 31, 32});
    CHECK(next_lengths(queue) == std::vector{400});
    CHECK(next_lengths(queue) == std::vector{33, 6, 34});
    CHECK(queue.empty());
}

TEST_CASE("whoever waits for the cores gets them before their holder has them again") {
    const TemporaryFolder temporary;
    std::array<CoreTurns, 2> models;
    for (CoreTurns& each : models) {
        each.join(temporary.path.string());
    }
    std::atomic<bool> has_computed{false};
    models[0].lock();
    CHECK_FALSE(models[0].is_awaited());
    const auto other = std::async(std::launch::async, [&] {
        const std::scoped_lock turn(models[1]);
        has_computed = true;
    });
    while (!models[0].is_awaited() && !has_computed) {
        std::this_thread::yield();
    }
    CHECK_FALSE(has_computed);
    models[0].unlock();
    const std::scoped_lock turn(models[0]);
    CHECK(has_computed);
    other.wait();
    CHECK_THROWS_AS(CoreTurns().join((temporary.path / "absent").string()), InvalidArgument);
}
