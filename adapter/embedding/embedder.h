#pragma once

#include "adapter/core_turns.h"
#include "adapter/embedding/embedding_model.h"
#include "adapter/embedding/pass_queue.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace kcpp {

// As kcpp_embed_request in expose.h.
struct EmbeddingRequest {
    std::vector<std::string> texts;
    std::vector<Tokens> token_lists;
    std::optional<std::string> query;
    VectorShape shape;
    bool truncate = true;
};

// An open embedding model or reranker, and the thread that computes its passes. Safe to use from many threads at once.
class Embedder {
  public:
    // Returns once the model is loaded and warm.
    explicit Embedder(const EmbedderOptions& options);
    ~Embedder();
    Embedder(const Embedder&) = delete;
    Embedder& operator=(const Embedder&) = delete;

    const EmbedderFacts& facts() const { return model_.facts(); }

    // Tokenizes on the calling thread. Throws InvalidArgument.
    std::shared_ptr<EmbeddingJob> prepare(EmbeddingRequest request) const;
    // Fills the job's values. False if `on_progress`, which is called on this thread, said to stop.
    bool compute(const std::shared_ptr<EmbeddingJob>& job, const std::function<bool(float)>& on_progress);
    uint64_t pulse();

  private:
    VectorShape resolved(VectorShape shape, bool has_query) const;
    void run();
    void take_turn();
    bool compute_next_pass();
    bool write_result(const PassMember& member, int place);
    void withdraw(const std::shared_ptr<EmbeddingJob>& job);
    void stop();

    mutable Pulse pulse_;
    EmbeddingModel model_;
    PassageMaker maker_;
    CoreTurns turns_;
    std::atomic<bool> is_giving_way_{false};

    std::mutex mutex_; // guards the next two, and each job's counts and failure
    PassQueue queue_;
    bool stopping_ = false;
    std::condition_variable has_work_;
    std::condition_variable has_progress_;
    std::thread thread_;
};

} // namespace kcpp
