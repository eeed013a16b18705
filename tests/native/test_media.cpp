#include "tests/native/story.h"

#include <random>

using namespace kcpp;
using namespace kcpp::testing;
using scripted::cells_in_segment;

namespace {

std::string picture(int seed, int tiles = 2) {
    return "P6 " + std::to_string(32 * tiles) + " 1 255 " + std::to_string(seed);
}

constexpr int tokens_in_picture = (2 * (cells_in_segment + 1)) + 1;

// A rig whose model sees and hears. In a prompt, `{N}` stands for the Nth of its files.
struct Viewer {
    explicit Viewer(MemoryKind memory = MemoryKind::rewindable, const Sizes& given = {},
                    const CacheOptions& cache = on_a_fast_machine(), bool both_ways = false, bool shares_cores = true)
        : sizes(given), script{both_ways, shares_cores}, rig(with_projector(memory), cache) {}

    Model with_projector(MemoryKind memory) const {
        Model model = scripted_model_of(memory, sizes);
        model.projector = std::make_unique<scripted::ScriptedProjector>(script);
        return model;
    }

    std::string marked(std::string text) {
        for (size_t index = 0; index < files.size(); ++index) {
            open.push_back(rig.toolkit.assembler.media().open(files[index]));
            const std::string place = "{" + std::to_string(index) + "}";
            for (size_t found = 0; (found = text.find(place)) != std::string::npos;) {
                text.replace(found, place.size(), mark_of(*open.back()));
            }
        }
        return text;
    }

    Job& submit(const std::string& prompt, int max_length = 10) {
        return rig.submit(asking(marked(prompt), max_length));
    }

    // With nothing else to do, nothing cached, and each segment read whole.
    std::string alone(const RequestOptions& options) const {
        Viewer fresh(MemoryKind::rewindable, {sizes.context, 2 * sizes.context, 1, 512});
        fresh.marked("");
        const Job& job = fresh.rig.submit(options);
        while (!job.finished()) {
            fresh.rig.scheduler.step();
        }
        return job.text;
    }

    Usage ask(const std::string& prompt) {
        const RequestOptions options = asking(marked(prompt), 10);
        const Job& job = rig.complete(options);
        CHECK(job.text == alone(options));
        return job.usage();
    }

    int encoded() const { return *script.encoded; }
    const SequencePool& pool() const { return rig.scheduler.pool(); }

    // Each picture has all of its tiles and both of its brackets.
    static void check_whole(const Tokens& tokens) {
        const auto pictures = std::count(tokens.begin(), tokens.end(), '<');
        CHECK(std::count(tokens.begin(), tokens.end(), '>') == pictures);
        CHECK(std::count_if(tokens.begin(), tokens.end(), is_media) == pictures * 2 * cells_in_segment);
    }

    std::vector<std::string> files{picture(0), picture(1), picture(2), "sound", picture(4, 1) + "!fail"};
    Sizes sizes;
    scripted::ProjectorScript script;
    Rig rig;
    std::vector<std::shared_ptr<Media>> open;
};

} // namespace

TEST_CASE("a follow-up reads and encodes no picture again, and another picture takes none of its cells") {
    for (const MemoryKind kind : memory_kinds) {
        Viewer viewer(kind);
        const auto about = [](const char* picture) { return prose(100, 1) + picture + prose(40, 2); };
        const Usage first = viewer.ask(about("{0}"));
        CHECK(first.prompt_tokens == 141 + tokens_in_picture);
        CHECK(viewer.ask(about("{0}") + " and more").reused_tokens > 101 + tokens_in_picture);
        CHECK(viewer.encoded() == 2);
        CHECK(viewer.ask(about("{1}")).reused_tokens <= 102);
        CHECK(viewer.encoded() == 4);
        CHECK(viewer.ask("Elsewhere, {0} and {3}{3}").read_tokens > tokens_in_picture);
        CHECK(viewer.encoded() == 5);
    }
}

TEST_CASE("a picture that the disk has is not encoded after a restart") {
    for (const MemoryKind kind : memory_kinds) {
        const TemporaryFolder folder;
        CacheOptions cache = on_a_slow_machine();
        cache.folder = folder.path.string();
        const std::string prompt = prose(240, 1) + "{0}" + prose(300, 2);
        Viewer before(kind, {}, cache);
        before.ask(prompt);
        before.rig.shut_down();
        Viewer after(kind, {}, cache);
        CHECK(after.ask(prompt + " more").reused_tokens > 500);
        CHECK(after.encoded() == 0);
    }
}

TEST_CASE("replies go on while a picture is encoded, and cancelling drops that work") {
    for (const bool shares_cores : {true, false}) {
        Viewer viewer(MemoryKind::rewindable, {}, on_a_fast_machine(), false, shares_cores);
        *viewer.script.is_stuck = true;
        const Job& looking = viewer.submit("Look: {0} What is it?");
        const Job& writing = viewer.submit("Once", 5);
        viewer.rig.step_until([&] { return writing.finished(); });
        CHECK(writing.text == reply_alone(asking("Once", 5)));
        CHECK(looking.length() == 0);

        looking.request->cancel();
        viewer.rig.finish_all();
        *viewer.script.is_stuck = false;
        viewer.ask("Look: {0} What is it?");
        CHECK(viewer.encoded() == 2);
    }
}

TEST_CASE("a picture that cannot be encoded ends only its own request") {
    Viewer viewer;
    const Job& failing = viewer.submit("See {4}.");
    const Job& other = viewer.submit("See {0}.");
    viewer.rig.finish_all();
    CHECK(failing.reason() == FinishReason::error);
    CHECK(failing.events.back().text == "the file asked for a failure");
    CHECK(other.reason() == FinishReason::length);
}

TEST_CASE("tiles that attend both ways are read whole and alone, with a step for replies between any two") {
    Viewer viewer(MemoryKind::window, {}, on_a_fast_machine(), /*both_ways=*/true);
    viewer.ask("{0}{1}.");
    const Job& writing = viewer.submit("Once", 200);
    viewer.rig.step_until([&] { return writing.length() > 0; });
    const Job& one = viewer.submit("A{0}{1}.");
    const Job& two = viewer.submit("B{1}{0}.");
    for (int missed = 0; !one.finished() || !two.finished();) {
        const int before = writing.length();
        viewer.rig.step();
        missed = writing.length() == before ? missed + 1 : 0;
        REQUIRE(missed <= 1);
    }
    CHECK(two.text == viewer.alone(asking(viewer.marked("B{1}{0}."), 10)));
}

TEST_CASE("trimming and a rolling context take a picture whole or not at all") {
    Viewer viewer(MemoryKind::rewindable, {256, 1024, 2, 32}, on_a_slow_machine());
    for (int length = 130; length < 250; length += 7) {
        RequestOptions options = asking(viewer.marked("ab{0}" + prose(20, 1) + "{1}" + prose(length, 2)), 90);
        options.n_keep = length % 2 == 0 ? 0 : 30;
        const Job& job = viewer.rig.submit(options);
        viewer.rig.step_until([&] {
            Viewer::check_whole(job.request->tokens(main_lane));
            return job.finished();
        });
        CHECK(job.length() == 90);
    }
}

TEST_CASE("a picture that cannot fit is refused, and so is scoring one") {
    Viewer viewer(MemoryKind::rewindable, {128, 128, 1, 32});
    viewer.files = {picture(0, 6), picture(1, 4)};
    CHECK_THROWS_AS(viewer.submit("{0} What is it?"), ContextExceeded);
    RequestOptions pinned = asking(prose(40, 1), 10);
    pinned.memory = viewer.marked("{1}{1}");
    CHECK_THROWS_AS(viewer.rig.submit(pinned), ContextExceeded);
    RequestOptions scored = asking(viewer.marked("{1} What is it?"), 1);
    scored.score_prompt = true;
    CHECK_THROWS_WITH(viewer.rig.submit(scored), doctest::Contains("cannot be scored"));
}

TEST_CASE("a long chat loses its oldest pictures with their turns") {
    Viewer viewer(MemoryKind::rewindable, {208, 1024, 2, 32});
    RequestOptions options = asking("", 4);
    Chat chat;
    chat.messages = viewer.marked(R"([{"role": "user", "content": "{0}"}, {"role": "assistant", "content": "One"},
        {"role": "user", "content": "See {1} too"}, {"role": "assistant", "content": "Two"},
        {"role": "user", "content": "{2}And this?"}])");
    options.prompt = chat;
    const Job& job = viewer.rig.complete(options);
    CHECK(job.usage().trimmed_messages == 2);
    Viewer::check_whole(job.request->tokens(main_lane));
    CHECK(viewer.encoded() == 4);
}

TEST_CASE("a picture moves with its story, but no text is moved to follow a new one") {
    Viewer viewer(MemoryKind::rewindable, {}, on_a_slow_machine());
    const std::string card = prose(99, 1);
    viewer.ask(card + turns(0, 4) + "{0}" + turns(4, 12));
    CHECK(viewer.ask(card + turns(1, 4) + "{0}" + turns(4, 13)).read_tokens == 50);
    viewer.rig.refresh_all();
    CHECK(viewer.pool().transcript(last_used(viewer.rig)).exact == 251);
    CHECK(viewer.ask(card + turns(1, 4) + "{1}" + turns(4, 13)).reused_tokens == 251);
}

TEST_CASE("samplers and bans see the text around a picture") {
    Viewer viewer(MemoryKind::recurrent);
    RequestOptions options = asking(viewer.marked("the cat {3}"), 60);
    options.reply.sampling.rep_pen = 1.5F;
    options.reply.sampling.dry_multiplier = 0.8F;
    options.reply.sampling.guidance_scale = 1.5F;
    options.negative_prompt = "dogs";
    options.reply.reasoning_budget = 5;
    options.reply.bans.push_back({viewer.alone(options).substr(1, 12)});
    const Job& job = viewer.rig.complete(options);
    CHECK(std::none_of(job.tokens().begin(), job.tokens().end(), is_media));
    CHECK_FALSE(job.events.back().rewinds.empty());
    CHECK(job.text == viewer.alone(options));
}

TEST_CASE("any mix of pictures, pauses and cancellations gives each reply that it would get alone") {
    for (int seed = 0; seed < 6; ++seed) {
        std::mt19937 random(seed);
        Viewer viewer(memory_kinds.at(seed % 3), {400, 500, 3, 32}, on_a_slow_machine(), /*both_ways=*/seed >= 3);
        std::vector<std::pair<const Job*, RequestOptions>> asked;
        for (int round = 0; round < 14; ++round) {
            std::string prompt;
            for (int part = 0, parts = 2 + static_cast<int>(random() % 4); part < parts; ++part) {
                prompt += random() % 2 == 0 ? prose(45, static_cast<int>(random() % 2))
                                            : "{" + std::to_string(random() % 4) + "}";
            }
            RequestOptions options = asking(viewer.marked(prompt), 5 + static_cast<int>(random() % 100));
            options.reply.sampling.seed = round;
            asked.emplace_back(&viewer.rig.submit(options), options);
            for (auto steps = random() % 12; steps > 0; --steps) {
                viewer.rig.step();
            }
            if (random() % 3 == 0) {
                asked.back().first->request->cancel();
            }
        }
        viewer.rig.finish_all();
        for (const auto& [job, options] : asked) {
            CHECK(job->reason() != FinishReason::error);
            CHECK((job->reason() == FinishReason::cancelled || job->text == viewer.alone(options)));
        }
        for (SequenceId id = 0; id < viewer.pool().size(); ++id) {
            CHECK_FALSE(cuts_segment(viewer.pool().tokens(id), viewer.pool().length(id)));
        }
        CHECK(viewer.encoded() <= 7);
    }
}

TEST_CASE("a request that is stopped inside a tile leaves no part of it in the cache") {
    Viewer viewer(MemoryKind::rewindable, {1024, 4096, 4, 16});
    const Job& job = viewer.submit("Look: {0} What is it?");
    viewer.rig.step_until([&] { return viewer.pool().used_cells() > 10; });
    job.request->cancel();
    viewer.rig.finish_all();
    CHECK(viewer.pool().used_cells() == 8);
}
