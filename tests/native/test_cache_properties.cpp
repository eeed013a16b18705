// Random conversations on every kind of memory. The rig checks the books against the runner after each step.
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
    explicit Play(int seed) : random_(seed), kind_(memory_kinds.at(std::max(0, (seed % 4) - 1))) {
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
                rig_->step();
            }
            rig_->runner().after_each_token = nullptr;
            check_limits();
        }
        close();
    }

    Usage total;

  private:
    int below(size_t limit) { return static_cast<int>(random_() % limit); }
    std::string new_text(char mark) { return mark + prose(20 + below(50), below(1000000)) + mark; }

    void open() {
        const Sizes sizes{story_context, story_context + below(size_t{2} * story_context), 1 + below(4),
                          24 + below(100)};
        rig_.emplace(scripted_model_of(kind_, sizes), options_);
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
            REQUIRE(marks <= 1);
        }
        // One checkpoint is kept whatever it takes.
        const uint64_t one_checkpoint = kind_ == MemoryKind::rewindable ? 0 : story_context * sizeof(Token);
        REQUIRE(rig_->cache().ram_bytes() <= std::max<uint64_t>(options_.ram_bytes, one_checkpoint));
    }

    void close() {
        rig_->finish_all();
        for (const auto& [id, job] : rig_->jobs) {
            RequestOptions options = asked_.at(id);
            // That decides how much a full context loses.
            options.exact_cache = options.exact_cache || kind_ != MemoryKind::rewindable;
            const std::string alone = reply_alone(options, story_context);
            const bool is_cancelled = job.reason() == FinishReason::cancelled;
            REQUIRE(job.text == (is_cancelled ? alone.substr(0, job.text.size()) : alone));
            REQUIRE((is_cancelled || job.usage().reused_tokens + job.usage().read_tokens == job.usage().prompt_tokens));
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
    TemporaryFolder folder_;
    CacheOptions options_ = on_a_slow_machine();
    std::vector<Story> stories_;
    std::optional<Rig> rig_;
    std::vector<RequestOptions> asked_;
    int sent_ = 0;
};

} // namespace

TEST_CASE("through edits, trims, branches, cancels, eviction and restarts, each gets its own text and no other's") {
    const char* more = std::getenv("KCPP_TEST_SEEDS");
    const int seeds = more != nullptr ? std::stoi(more) : 12;
    Usage total;
    for (int seed = 0; seed < seeds; ++seed) {
        CAPTURE(seed);
        Play play(seed);
        play.run(60);
        total.prompt_tokens += play.total.prompt_tokens;
        total.reused_tokens += play.total.reused_tokens;
        total.approximate_tokens += play.total.approximate_tokens;
    }
    CHECK(total.reused_tokens > total.prompt_tokens / 3);
    CHECK(total.approximate_tokens > total.prompt_tokens / 20);
}
