#include "tests/native/rig.h"

#include "adapter/runner/llama_backend.h"
#include "adapter/runner/real_model.h"

#include <doctest/doctest.h>

#include <cstdlib>
#include <random>

namespace kcpp::testing {
namespace {

LoadOptions load_options(const Sizes& sizes) {
    LoadOptions options;
    options.context_size = sizes.context;
    options.pool_size = sizes.pool;
    options.parallel_requests = sizes.parallel;
    options.threads = 1;
    return options;
}

} // namespace

Model scripted_model_of(MemoryKind kind, const Sizes& sizes, const std::vector<std::string>& words) {
    return scripted::scripted_model(load_options(sizes), {kind, sizes.batch, {}, "", words});
}

Model real_model(const Sizes& sizes) {
    const char* path = std::getenv("KCPP_TEST_MODEL");
    if (path == nullptr) {
        throw std::runtime_error("the suite \"real\" needs a GGUF file in KCPP_TEST_MODEL");
    }
    init_llama_backend(KCPP_BACKEND_FOLDER, LogLevel::none);
    LoadOptions options = load_options(sizes);
    options.path = path;
    const char* drafter = std::getenv("KCPP_TEST_DRAFTER");
    options.drafter.path = drafter != nullptr ? drafter : "";
    return load_real_model(options);
}

RequestOptions asking(std::string prompt, int max_length) {
    RequestOptions options;
    options.prompt = std::move(prompt);
    options.reply.max_length = max_length;
    options.reply.sampling.seed = 7;
    return options;
}

std::string prose(int length, int seed) {
    std::mt19937 random(seed);
    std::string text(1, static_cast<char>('A' + (seed % 26)));
    while (count(text) < length) {
        text += random() % 6 == 0 ? ' ' : static_cast<char>('a' + (random() % 26));
    }
    return text;
}

CacheOptions on_a_fast_machine() {
    CacheOptions options;
    options.ram_bytes = int64_t{1} << 30U;
    options.fixed_costs = Costs{1e-5, 1e-5, 1e-5, 1e-12, 1e-12};
    return options;
}

CacheOptions on_a_slow_machine() {
    CacheOptions options = on_a_fast_machine();
    options.fixed_costs = Costs{0.05, 0.1, 0.1, 1e-9, 1e-9};
    return options;
}

TemporaryFolder::TemporaryFolder()
    : path(std::filesystem::temp_directory_path() / ("kcpp-test-" + std::to_string(std::random_device()()))) {
    std::filesystem::create_directory(path);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
}

Rig::Rig(Model opened, const CacheOptions& cache, CutStyle cuts, const DraftOptions& drafting)
    : model(std::move(opened)), toolkit(model, false, cuts),
      scheduler(
          model, cache,
          [this](Event event) {
              Job& job = jobs.at(event.request_id);
              CHECK_FALSE(job.finished());
              if (event.kind == EventKind::text) {
                  job.text += event.text;
                  job.scores.insert(job.scores.end(), event.scores.begin(), event.scores.end());
              }
              job.events.push_back(std::move(event));
          },
          drafting) {
    scheduler.warm_up();
}

Job& Rig::submit(RequestOptions options) {
    options.id = jobs.size();
    auto request = std::make_shared<Request>(options, toolkit);
    scheduler.add(request);
    return jobs[options.id] = Job{std::move(request), "", {}, {}};
}

void Rig::check_books() {
    const SequencePool& pool = scheduler.pool();
    const auto* scripted = dynamic_cast<const scripted::ScriptedRunner*>(model.runner.get());
    for (SequenceId id = 0; id < pool.size(); ++id) {
        const Transcript& transcript = pool.transcript(id);
        REQUIRE(model.runner->span(id).end == transcript.length());
        REQUIRE(transcript.length() <= model.facts.context_size);
        const auto is_within_bound = [&](int staleness) { return staleness <= model.facts.context_size; };
        REQUIRE(std::all_of(transcript.staleness.begin(), transcript.staleness.end(), is_within_bound));
        if (scripted != nullptr && transcript.length() > 0) {
            REQUIRE(scripted->context(id) == transcript.tokens);
            REQUIRE(scripted->exact_length(id) >= transcript.exact);
        }
        if (model.runner->shape().can_shift) {
            const Span parked = model.runner->span(pool.parking_of(id));
            REQUIRE((parked.end == 0 ? to_the_end : parked.begin) == pool.next_parked(id));
        }
    }
    REQUIRE((scripted == nullptr || scripted->used_cells() == pool.used_cells()));
}

void Rig::step() {
    scheduler.step();
    check_books();
}

void Rig::refresh_all() {
    while (cache().refresh_some([] { return false; })) {
        check_books();
    }
}

void Rig::step_until(const std::function<bool()>& done) {
    for (int steps = 0; !done(); ++steps) {
        REQUIRE(steps < 20000);
        step();
    }
}

void Rig::finish_all() {
    step_until([this] { return !scheduler.has_work(); });
}

Job& Rig::complete(RequestOptions options) {
    Job& job = submit(std::move(options));
    step_until([&] { return job.finished(); });
    return job;
}

std::string reply_alone(const RequestOptions& options, int context) {
    Rig rig(MemoryKind::rewindable, {context, context, 1, 512});
    const Job& job = rig.submit(options);
    while (rig.scheduler.has_work()) {
        rig.scheduler.step();
    }
    return job.text;
}

} // namespace kcpp::testing
