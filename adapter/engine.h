#pragma once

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
    bool submit(const RequestOptions& options);
    void cancel(RequestId id);
    // Cancels every request, and returns once their last events are queued.
    void stop();

  private:
    void run(std::promise<void> warm);
    bool wait_for_work();
    void publish(Event event);

    Model model_;
    Toolkit toolkit_;
    EventQueue events_;
    Scheduler scheduler_;

    std::mutex mutex_; // guards the next three
    std::vector<std::shared_ptr<Request>> inbox_;
    std::unordered_map<RequestId, std::shared_ptr<Request>> unfinished_;
    bool stopping_ = false;
    std::condition_variable wake_;
    std::once_flag joined_;
    std::thread thread_;
};

} // namespace kcpp
