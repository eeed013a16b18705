#include "adapter/engine.h"

#include "adapter/runner/capacity.h"

namespace kcpp {
namespace {

constexpr auto event_gathering = std::chrono::milliseconds(25);
constexpr int checkpoint_share_divisor = 16;
constexpr int least_context_size = 16;
constexpr int most_tokens = 1 << 24;
constexpr int most_threads = 512;

Model validate_and_load(const LoadOptions& options) {
    const auto require = [](const char* field, int value, int least, int most) {
        if (value != 0 && (value < least || value > most)) {
            throw InvalidArgument(field, "must be from " + std::to_string(least) + " to " + std::to_string(most) +
                                             ", or 0 for automatic");
        }
    };
    require("context_size", options.context_size, least_context_size, most_tokens);
    require("pool_size", options.pool_size, least_context_size, most_tokens);
    require("parallel_requests", options.parallel_requests, 1, most_parallel_requests);
    require("threads", options.threads, 1, most_threads);
    return load_model(options);
}

} // namespace

Engine::Engine(const LoadOptions& options)
    : model_(validate_and_load(options)), toolkit_(model_, options.no_bos_token), events_(event_gathering),
      scheduler_(model_, options.available_memory / checkpoint_share_divisor,
                 [this](Event event) { publish(std::move(event)); }) {
    std::promise<void> warm;
    std::future<void> warmed = warm.get_future();
    thread_ = std::thread(&Engine::run, this, std::move(warm));
    try {
        warmed.get();
    } catch (const std::exception& error) {
        thread_.join();
        throw LoadFailed(error.what());
    }
}

bool Engine::submit(const RequestOptions& options) {
    auto request = std::make_shared<Request>(options, toolkit_);
    const std::scoped_lock lock(mutex_);
    if (stopping_) {
        return false;
    }
    if (!unfinished_.emplace(options.id, request).second) {
        throw InvalidArgument("id", "belongs to a request that has not finished");
    }
    inbox_.push_back(std::move(request));
    wake_.notify_one();
    return true;
}

void Engine::cancel(RequestId id) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = unfinished_.find(id); found != unfinished_.end()) {
        found->second->cancel();
    }
}

void Engine::stop() {
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
        for (const auto& [id, request] : unfinished_) {
            request->cancel();
        }
        wake_.notify_one();
    }
    std::call_once(joined_, [this] { thread_.join(); });
}

// OpenMP's threads belong to the thread that first computes, so the warm-up runs here too.
void Engine::run(std::promise<void> warm) {
    try {
        scheduler_.warm_up();
    } catch (...) {
        warm.set_exception(std::current_exception());
        return;
    }
    warm.set_value();
    while (wait_for_work()) {
        scheduler_.step();
    }
    events_.close();
}

bool Engine::wait_for_work() {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !inbox_.empty() || scheduler_.has_work(); });
    for (auto& request : inbox_) {
        scheduler_.add(std::move(request));
    }
    inbox_.clear();
    return scheduler_.has_work();
}

void Engine::publish(Event event) {
    if (event.kind == EventKind::finished) {
        const std::scoped_lock lock(mutex_);
        unfinished_.erase(event.request_id);
    }
    events_.push(std::move(event));
}

} // namespace kcpp
