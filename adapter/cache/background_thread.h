#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace kcpp {

// Runs tasks in order, and all of them before it is destroyed. They must not throw.
class BackgroundThread {
  public:
    BackgroundThread() : thread_([this] { run(); }) {}
    ~BackgroundThread() {
        post(nullptr);
        thread_.join();
    }
    BackgroundThread(const BackgroundThread&) = delete;
    BackgroundThread& operator=(const BackgroundThread&) = delete;

    void post(std::function<void()> task) {
        const std::scoped_lock lock(mutex_);
        tasks_.push_back(std::move(task));
        changed_.notify_all();
    }

    // True once every task has ended and freed what it held.
    bool wait_until_idle(std::chrono::milliseconds longest) {
        std::unique_lock lock(mutex_);
        return changed_.wait_for(lock, longest, [this] { return tasks_.empty(); });
    }

  private:
    void run() {
        std::unique_lock lock(mutex_);
        while (true) {
            changed_.wait(lock, [this] { return !tasks_.empty(); });
            std::function<void()> task = std::move(tasks_.front());
            if (!task) {
                return;
            }
            lock.unlock();
            task();
            task = nullptr;
            lock.lock();
            tasks_.pop_front();
            changed_.notify_all();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> tasks_;
    std::thread thread_;
};

} // namespace kcpp
