#include "adapter/engine.h"

#include "adapter/runner/absent_runner.h"
#include "adapter/runner/capacity.h"

namespace kcpp {
namespace {

constexpr auto event_gathering = std::chrono::milliseconds(25);
// A client often sends several requests in a row, and a refresh begun between them would be wasted.
constexpr auto quiet_before_refresh = std::chrono::seconds(3);
constexpr auto quiet_before_writing = std::chrono::minutes(5);
constexpr auto longest_last_write = std::chrono::seconds(60);
constexpr int most_checkpoints = 256;
constexpr int most_tokens = 1 << 24;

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
    if (options.cache.checkpoints < 0 || options.cache.checkpoints > most_checkpoints) {
        throw InvalidArgument("checkpoints", "must be from 0 to " + std::to_string(most_checkpoints));
    }
    if (options.cache.checkpoint_interval < 1 || options.cache.checkpoint_interval > most_tokens) {
        throw InvalidArgument("checkpoint_interval", "must be from 1 to " + std::to_string(most_tokens));
    }
    return load_model(options);
}

CutStyle cut_style_for(const Model& model, const CacheOptions& options) {
    if (options.reuse == Reuse::approximate && model.runner->shape().can_shift) {
        return CutStyle::fine;
    }
    return options.smart_context ? CutStyle::halving : CutStyle::coarse;
}

} // namespace

Engine::Engine(const LoadOptions& options)
    : model_(validate_and_load(options)), path_(options.path),
      toolkit_(model_, options.no_bos_token, cut_style_for(model_, options.cache)), events_(event_gathering),
      scheduler_(
          model_, options.cache, [this](Event event) { publish(std::move(event)); }, options.drafts),
      cache_ram_budget_(scheduler_.cache().ram_budget()), cache_disk_budget_(scheduler_.cache().disk_budget()),
      caches_prompts_(options.cache.reuse != Reuse::none), drafts_(options.drafts.longest > 0) {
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

bool Engine::submit(RequestOptions options) {
    if (model_.facts.is_vocabulary_only) {
        AbsentRunner::refuse();
    }
    // Whoever asks for a cold read wants the same rounding each time, and drafts depend on the clock.
    options.may_draft = options.cache_prompt;
    if (options.reply.hooks.draft && !(drafts_ && options.may_draft)) {
        throw InvalidArgument("drafter", drafts_ ? "cannot be used where cache_prompt is off"
                                                 : "cannot be used, because the model was loaded without drafting");
    }
    options.cache_prompt = options.cache_prompt && caches_prompts_;
    options.adapters = adapters_.set_of(options.adapter_uses);
    auto request = std::make_shared<Request>(options, toolkit_);
    const std::scoped_lock lock(mutex_);
    if (stopping_) {
        return false;
    }
    if (!unfinished_.emplace(options.id, request).second) {
        throw InvalidArgument("id", "belongs to a request that has not finished");
    }
    inbox_.push_back(std::move(request));
    call();
    return true;
}

bool Engine::use_cache(const std::function<void(Smartcache&)>& use) {
    std::future<void> done;
    {
        const std::scoped_lock lock(mutex_);
        if (stopping_) {
            return false;
        }
        done = cache_tasks_.emplace_back(use).get_future();
        call();
    }
    done.get();
    return true;
}

bool Engine::draw(RequestOptions options, const float* logits, Token& token) {
    options.cache_prompt = false;
    Request request(options, toolkit_);
    return use_cache([&](Smartcache&) { token = scheduler_.draw(request, logits); });
}

bool Engine::load_adapter(int id, const std::string& path, AdapterKind kind) {
    const AdapterFile file = examine_adapter(path, kind, path_);
    return use_cache([&](Smartcache&) { adapters_.load(id, file); });
}

bool Engine::unload_adapter(int id) {
    return use_cache([&](Smartcache&) { adapters_.unload(id); });
}

bool Engine::take_turns(const std::string& folder) {
    return use_cache([&](Smartcache&) { turns_.join(folder); });
}

uint64_t Engine::pulse() {
    if (turns_.is_waiting()) {
        model_.runner->pulse.beat();
    }
    return model_.runner->pulse.beats();
}

void Engine::call() {
    is_called_ = true;
    wake_.notify_one();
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
        call();
    }
    std::call_once(joined_, [this] { thread_.join(); });
}

// OpenMP's threads belong to the thread that first computes, so the warm-up runs here too.
void Engine::run(std::promise<void> warm) {
    try {
        if (!model_.facts.is_vocabulary_only) {
            scheduler_.warm_up();
        }
    } catch (...) {
        warm.set_exception(std::current_exception());
        return;
    }
    warm.set_value();
    while (take_work()) {
        adapters_.free_unused();
        if (scheduler_.has_work()) {
            const std::scoped_lock turn(turns_);
            scheduler_.step();
        } else {
            do_chores_until_called();
        }
    }
    events_.close();
    const auto deadline = Clock::now() + longest_last_write;
    scheduler_.cache().write_to_disk(/*last_chance=*/true, [deadline] { return Clock::now() > deadline; });
}

// False once there will be no more.
bool Engine::take_work() {
    std::unique_lock lock(mutex_);
    is_called_ = false;
    for (auto& request : std::exchange(inbox_, {})) {
        scheduler_.add(std::move(request));
    }
    auto tasks = std::exchange(cache_tasks_, {});
    const bool goes_on = !stopping_ || scheduler_.has_work();
    lock.unlock();
    for (auto& task : tasks) {
        task(scheduler_.cache());
    }
    return goes_on;
}

void Engine::do_chores_until_called() {
    const auto idle_since = Clock::now();
    const auto is_called = [this] { return is_called_.load(); };
    if (is_quiet_until(idle_since + quiet_before_refresh)) {
        for (bool has_more = true; has_more && !is_called();) {
            const std::scoped_lock turn(turns_);
            has_more = scheduler_.cache().refresh_some(is_called);
        }
    }
    if (is_quiet_until(idle_since + quiet_before_writing)) {
        scheduler_.cache().write_to_disk(/*last_chance=*/false, is_called);
    }
    std::unique_lock lock(mutex_);
    wake_.wait(lock, is_called);
}

bool Engine::is_quiet_until(Clock::time_point until) {
    std::unique_lock lock(mutex_);
    return !wake_.wait_until(lock, until, [this] { return is_called_.load(); });
}

void Engine::publish(Event event) {
    if (event.kind == EventKind::finished) {
        const std::scoped_lock lock(mutex_);
        unfinished_.erase(event.request_id);
    }
    events_.push(std::move(event));
}

} // namespace kcpp
