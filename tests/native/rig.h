// A scheduler that a test steps by hand, with its events collected.
#pragma once

#include "adapter/scheduler/scheduler.h"
#include "tests/native/scripted/scripted_model.h"
#include "tests/native/scripted/scripted_runner.h"

#include <array>
#include <filesystem>
#include <map>

namespace kcpp::testing {

constexpr std::array<MemoryKind, 3> memory_kinds = {MemoryKind::rewindable, MemoryKind::window, MemoryKind::recurrent};

struct Sizes {
    int context = 1024;
    int pool = 4096;
    int parallel = 4;
    int batch = 32;
};

Model scripted_model_of(MemoryKind kind, const Sizes& sizes = {}, const std::vector<std::string>& words = {});
// The file that KCPP_TEST_MODEL names, on llama.cpp, with any drafter that KCPP_TEST_DRAFTER names.
Model real_model(const Sizes& sizes = {});

// Seeded and at temperature 1, so that any fault in the context or the random numbers changes the reply.
RequestOptions asking(std::string prompt, int max_length);
// Words without repeats, different for each seed.
std::string prose(int length, int seed);

// Reading is always cheap there, so nothing is approximated.
CacheOptions on_a_fast_machine();
// A token takes 50 ms to read there, so all that can be moved or restored is.
CacheOptions on_a_slow_machine();

// An empty folder, which is removed afterwards.
struct TemporaryFolder {
    TemporaryFolder();
    ~TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    std::filesystem::path path;
};

struct Job {
    std::shared_ptr<Request> request;
    std::string text;
    std::vector<Event> events;
    std::vector<ScoredToken> scores; // of the reply

    bool finished() const { return !events.empty() && events.back().kind == EventKind::finished; }
    int length() const { return request->reply().length(); }
    const Tokens& tokens() const { return request->reply().tokens(); }
    FinishReason reason() const { return events.back().finish_reason; }
    const Usage& usage() const { return events.back().usage; }
};

struct Rig {
    explicit Rig(Model opened, const CacheOptions& cache = on_a_fast_machine(), CutStyle cuts = CutStyle::fine,
                 const DraftOptions& drafting = {0, {}});
    explicit Rig(MemoryKind kind, const Sizes& sizes = {}) : Rig(scripted_model_of(kind, sizes)) {}

    Job& submit(RequestOptions options);
    void check_books();
    // Checks them too.
    void step();
    void step_until(const std::function<bool()>& done);
    void finish_all();
    Job& complete(RequestOptions options);

    Smartcache& cache() { return scheduler.cache(); }
    void refresh_all();
    void shut_down() { cache().write_to_disk(/*last_chance=*/true, nullptr); }

    scripted::ScriptedRunner& runner() const { return dynamic_cast<scripted::ScriptedRunner&>(*model.runner); }

    Model model;
    Toolkit toolkit;
    Scheduler scheduler;
    std::map<RequestId, Job> jobs;
};

// The reply of a scripted model that has nothing else to do and nothing cached.
std::string reply_alone(const RequestOptions& options, int context = Sizes().context);

} // namespace kcpp::testing
