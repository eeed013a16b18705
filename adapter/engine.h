#pragma once

#include "adapter/core_turns.h"
#include "adapter/scheduler/event_queue.h"
#include "adapter/scheduler/scheduler.h"

#include <future>
#include <thread>
#include <unordered_map>

namespace kcpp {

// An open model and the thread that runs its scheduler. Safe to use from many threads at once.
class Engine {
  public:
    // Returns once the model is loaded and warm.
    explicit Engine(const LoadOptions& options);
    ~Engine() { stop(); }
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    const Model& model() const { return model_; }
    const PromptAssembler& assembler() const { return toolkit_.assembler; }
    EventQueue& events() { return events_; }

    // False if the engine has stopped. Throws InvalidArgument.
    bool submit(RequestOptions options);
    void cancel(RequestId id);
    // Cancels every request, and returns once their last events are queued and the disk cache is written.
    void stop();
    // Runs `use` on the scheduler's thread, between two steps, and throws what it throws. False if the engine has
    // stopped.
    bool use_cache(const std::function<void(Smartcache&)>& use);
    // As in expose.h. Each is false if the engine has stopped.
    bool load_adapter(int id, const std::string& path, AdapterKind kind);
    bool unload_adapter(int id);
    bool draw(RequestOptions options, const float* logits, Token& token);
    bool take_turns(const std::string& folder);
    uint64_t pulse();
    uint64_t cache_ram_budget() const { return cache_ram_budget_; }
    uint64_t cache_disk_budget() const { return cache_disk_budget_; }

  private:
    void run(std::promise<void> warm);
    bool take_work();
    void do_chores_until_called();
    bool is_quiet_until(Clock::time_point until);
    void call();
    void publish(Event event);

    Model model_;
    std::string path_;
    AdapterShelf adapters_{*model_.runner};
    CoreTurns turns_;
    Toolkit toolkit_;
    EventQueue events_;
    Scheduler scheduler_;
    uint64_t cache_ram_budget_;
    uint64_t cache_disk_budget_;
    bool caches_prompts_;
    bool drafts_;

    std::mutex mutex_; // guards the next four, and each write of the fifth
    std::vector<std::shared_ptr<Request>> inbox_;
    std::vector<std::packaged_task<void(Smartcache&)>> cache_tasks_;
    std::unordered_map<RequestId, std::shared_ptr<Request>> unfinished_;
    bool stopping_ = false;
    std::atomic<bool> is_called_{false}; // there is something new among them
    std::condition_variable wake_;
    std::once_flag joined_;
    std::thread thread_;
};

} // namespace kcpp
