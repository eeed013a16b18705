// Random conversations on every kind of memory. The rig checks the books against the runner after each step.
// KCPP_TEST_SEEDS asks for more of them, and KCPP_TEST_FIRST_SEED for others.
#include "tests/native/story.h"

#include <random>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

constexpr int story_context = 640;
constexpr int users = 4;

// Each user's text has a digit of its own. All start with one card, and quote one document after their entry.
struct Story {
    char mark;
    std::string entry;
    std::vector<std::string> turns;
    const Job* waiting_for = nullptr;

    std::string prompt() const {
        std::string text = prose(40, 1) + entry + prose(80, 2);
        for (const std::string& turn : turns) {
            text += turn;
        }
        return text;
    }
};

class Play {
  public:
    // With `has_faults`, the runner fails now and then, and requests also have bans, guidance and drafts.
    Play(int seed, bool has_faults)
        : random_(seed), kind_(memory_kinds.at(std::max(0, (seed % 4) - 1))), has_faults_(has_faults) {
        options_.folder = folder_.path.string();
        options_.ram_bytes = int64_t{below(4)} * 20000;
        options_.disk_bytes = int64_t{1 + below(4)} * 30000;
        options_.checkpoints = below(9);
        options_.checkpoint_interval = 8 + below(100);
        for (char mark = '1'; mark < '1' + users; ++mark) {
            stories_.push_back({mark, new_text(mark), {new_text(mark)}});
        }
        open();
    }

    void run(int requests) {
        while (sent_ < requests) {
            act();
            if (rig_->scheduler.has_work()) {
                step();
            }
            rig_->runner().after_each_token = nullptr;
            check_limits();
        }
        close();
    }

    Usage total;
    int failed_replies = 0;

  private:
    int below(size_t limit) { return static_cast<int>(random_() % limit); }
    std::string new_text(char mark) { return mark + prose(20 + below(50), below(1000000)) + mark; }

    void open() {
        const Sizes sizes{story_context, story_context + below(size_t{2} * story_context), 1 + below(4),
                          24 + below(100)};
        const DraftOptions drafting{has_faults_ ? 8 * below(2) : 0, DraftOptions::FixedCosts{0.01, 0.01}};
        rig_.emplace(scripted_model_of(kind_, sizes), options_, CutStyle::fine, drafting);
    }

    void plant_a_fault() {
        scripted::ScriptedRunner& runner = rig_->runner();
        const int choice = below(120);
        runner.tokens_until_failure = choice < 2 ? below(choice == 0 ? 3 : 60) : runner.tokens_until_failure;
        runner.refusals = choice == 2 ? 1 + below(3) : runner.refusals;
        runner.fails_to_save = runner.fails_to_save || choice == 3;
    }

    bool has_a_fault() const {
        const scripted::ScriptedRunner& runner = rig_->runner();
        return runner.tokens_until_failure >= 0 || runner.refusals > 0 || runner.fails_to_save;
    }

    int count_failed() const {
        const auto has_failed = [](const auto& entry) {
            return entry.second.finished() && entry.second.reason() == FinishReason::error;
        };
        return static_cast<int>(std::count_if(rig_->jobs.begin(), rig_->jobs.end(), has_failed));
    }

    // No reply fails but for a fault, and then only those that were running.
    void step() {
        if (has_faults_) {
            plant_a_fault();
        }
        const int most_failed = count_failed() + (has_a_fault() ? rig_->model.facts.parallel_requests : 0);
        rig_->step();
        REQUIRE(count_failed() <= most_failed);
        const SequencePool& pool = rig_->scheduler.pool();
        const int busy = pool.size() - pool.idle_sequences();
        REQUIRE(busy <= (rig_->scheduler.has_work() ? 2 * rig_->model.facts.parallel_requests : 0));
        REQUIRE(pool.used_cells() <= rig_->runner().shape().cells);
    }

    void act() {
        Story& story = stories_[below(users)];
        const bool is_waiting = story.waiting_for != nullptr && !story.waiting_for->finished();
        if (below(is_waiting ? 60 : 8) == 0) {
            edit(story, is_waiting);
            send(story);
        } else if (is_waiting && below(40) == 0) {
            Request& request = *story.waiting_for->request;
            rig_->runner().after_each_token = [&request] { request.cancel(); };
        } else if (!rig_->scheduler.has_work() && below(6) == 0) {
            for (int steps = below(12); steps > 0 && rig_->cache().refresh_some([&] { return below(200) == 0; });
                 --steps) {
                rig_->check_books();
            }
        } else if (below(200) == 0) {
            use_numbered_state();
        } else if (below(200) == 0) {
            // How often it asks depends on the disk's speed, and must not change the dice.
            rig_->cache().write_to_disk(/*last_chance=*/false, [left = below(8)]() mutable { return --left < 0; });
        } else if (below(300) == 0) {
            close();
            open();
        }
    }

    void use_numbered_state() {
        try {
            below(2) == 0 ? rig_->cache().save_slot(0) : rig_->cache().load_slot(0);
        } catch (const InvalidArgument&) {
            rig_->cache().clear_slots();
        } catch (const std::bad_alloc&) {
            REQUIRE(has_faults_);
        }
        rig_->check_books();
    }

    void edit(Story& story, bool is_waiting) {
        const int choice = below(10);
        if (choice < 6 && story.waiting_for != nullptr && !is_waiting) {
            story.turns.push_back(story.waiting_for->text.substr(0, 30) + new_text(story.mark));
        } else if (choice == 6) {
            story.turns[below(story.turns.size())] = new_text(story.mark);
        } else if (choice == 7) {
            story.turns.resize(1 + below(story.turns.size()));
        }
        if (below(3) == 0) {
            story.entry = new_text(story.mark);
        }
        while (count(story.prompt()) > story_context - 60) {
            story.turns.erase(story.turns.begin());
        }
    }

    void send(Story& story) {
        RequestOptions options = asking(story.prompt(), 1 + below(30));
        // Some replies go past a full context, and some come as several to one prompt.
        const int free = story_context - count(story.prompt());
        options.reply.max_length += free < 120 && below(3) == 0 ? free : 0;
        options.exact_cache = below(8) == 0;
        if (has_faults_ && below(4) == 0) {
            options.reply.bans = {{"e"}, {" a"}, {"ab"}, {"[x-z] ", false, true}};
        }
        if (has_faults_ && below(8) == 0 && count(story.prompt()) + options.reply.max_length < story_context / 2 - 20) {
            options.negative_prompt = "no";
            options.reply.sampling.guidance_scale = 1.5F;
        }
        for (int replies = below(8) == 0 ? 3 : 1; replies > 0; --replies) {
            options.reply.sampling.seed = below(100);
            story.waiting_for = &rig_->submit(options);
            asked_.push_back(options);
        }
        ++sent_;
    }

    void check_limits() {
        const SequencePool& pool = rig_->scheduler.pool();
        for (SequenceId id = 0; id < pool.size(); ++id) {
            int marks = 0;
            for (const Story& story : stories_) {
                marks += pool.length(id) > 0 && rig_->runner().has_seen(id, story.mark) ? 1 : 0;
            }
            INFO(rig_->model.vocabulary->detokenize(marks > 1 ? pool.tokens(id) : Tokens(), true));
            REQUIRE(marks <= 1);
        }
        // One checkpoint is kept whatever it takes.
        const uint64_t one_checkpoint = kind_ == MemoryKind::rewindable ? 0 : story_context * sizeof(Token);
        REQUIRE(rig_->cache().ram_bytes() <= std::max<uint64_t>(options_.ram_bytes, one_checkpoint));
    }

    void close() {
        for (int steps = 0; rig_->scheduler.has_work(); ++steps) {
            REQUIRE(steps < 20000);
            step();
            check_limits();
        }
        failed_replies += count_failed();
        for (const auto& [id, job] : rig_->jobs) {
            REQUIRE(job.finished());
            RequestOptions options = asked_.at(id);
            // That decides how much a full context loses.
            options.exact_cache = options.exact_cache || kind_ != MemoryKind::rewindable;
            const std::string alone = reply_alone(options, story_context);
            const bool is_cut_short = job.reason() == FinishReason::cancelled || job.reason() == FinishReason::error;
            // An end lets out text that a ban might still have taken back.
            const size_t sure = job.text.size() - std::min<size_t>(options.reply.bans.empty() ? 0 : 2, job.text.size());
            REQUIRE((is_cut_short ? job.text.substr(0, sure) : job.text) ==
                    (is_cut_short ? alone.substr(0, sure) : alone));
            REQUIRE((is_cut_short || job.usage().reused_tokens + job.usage().read_tokens == job.usage().prompt_tokens));
            REQUIRE((!asked_[id].exact_cache || job.usage().approximate_tokens == 0));
            total.prompt_tokens += job.usage().prompt_tokens;
            total.reused_tokens += job.usage().reused_tokens;
            total.approximate_tokens += job.usage().approximate_tokens;
        }
        rig_->shut_down();
        int64_t on_disk = 0;
        for (const CacheFile& file : list_cache_files(folder_.path)) {
            on_disk += static_cast<int64_t>(file.bytes);
        }
        REQUIRE(on_disk <= options_.disk_bytes);
        for (Story& story : stories_) {
            story.waiting_for = nullptr;
        }
        asked_.clear();
    }

    std::mt19937 random_;
    MemoryKind kind_;
    bool has_faults_;
    TemporaryFolder folder_;
    CacheOptions options_ = on_a_slow_machine();
    std::vector<Story> stories_;
    std::optional<Rig> rig_;
    std::vector<RequestOptions> asked_;
    int sent_ = 0;
};

int from_environment(const char* name, int otherwise) {
    const char* asked = std::getenv(name);
    return asked != nullptr ? std::stoi(asked) : otherwise;
}

} // namespace

TEST_SUITE_BEGIN("simulation");

TEST_CASE("through edits, trims, branches, cancels, eviction and restarts, each gets its own text and no other's") {
    const int seeds = std::max(from_environment("KCPP_TEST_SEEDS", 0) / 50, 8);
    Usage total;
    for (int seed = 0; seed < seeds; ++seed) {
        CAPTURE(seed);
        Play play(seed, /*has_faults=*/false);
        play.run(60);
        total.prompt_tokens += play.total.prompt_tokens;
        total.reused_tokens += play.total.reused_tokens;
        total.approximate_tokens += play.total.approximate_tokens;
    }
    CHECK(total.reused_tokens > total.prompt_tokens / 3);
    CHECK(total.approximate_tokens > total.prompt_tokens / 20);
}

TEST_CASE("a failed step costs only the replies that were in it, and leaves the books true") {
    const int seeds = from_environment("KCPP_TEST_SEEDS", 60);
    const int first = from_environment("KCPP_TEST_FIRST_SEED", 0);
    int failed_replies = 0;
    for (int seed = first; seed < first + seeds; ++seed) {
        CAPTURE(seed);
        Play play(seed, /*has_faults=*/true);
        play.run(10);
        failed_replies += play.failed_replies;
    }
    MESSAGE(seeds, " schedules, ", failed_replies, " failed replies");
    CHECK(failed_replies > seeds);
}

TEST_SUITE_END();
