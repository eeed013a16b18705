#include "adapter/embedding/embedder.h"

#include <algorithm>
#include <cmath>

namespace kcpp {
namespace {

// After each change of turn, the other team's threads still spin for some milliseconds.
constexpr auto shortest_turn = std::chrono::milliseconds(100);

const EmbedderOptions& validated(const EmbedderOptions& options) {
    if (options.context_size != 0 && options.context_size < least_context_size) {
        throw InvalidArgument("context_size", "must be at least " + std::to_string(least_context_size));
    }
    if (options.threads < 0 || options.threads > most_threads) {
        throw InvalidArgument("threads", "must be from 0 to " + std::to_string(most_threads));
    }
    return options; // NOLINT(bugprone-return-const-ref-from-parameter): the constructor's argument outlives its use
}

} // namespace

Embedder::Embedder(const EmbedderOptions& options)
    : model_(validated(options), pulse_), maker_(model_.weights(), facts().context_size) {
    if (!options.turn_folder.empty() && !facts().uses_gpu) {
        turns_.join(options.turn_folder);
    }
    thread_ = std::thread(&Embedder::run, this);
    try {
        EmbeddingRequest warm_up;
        warm_up.texts = {"warm"};
        warm_up.query = facts().pooling == Pooling::rank ? std::optional<std::string>("up") : std::nullopt;
        compute(prepare(std::move(warm_up)), [](float) { return true; });
    } catch (const std::exception& error) {
        stop();
        throw LoadFailed(error.what());
    }
}

Embedder::~Embedder() {
    stop();
}

void Embedder::stop() {
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
    }
    has_work_.notify_one();
    thread_.join();
}

VectorShape Embedder::resolved(VectorShape shape, bool has_query) const {
    if (has_query != (facts().pooling == Pooling::rank)) {
        throw InvalidArgument("", has_query ? "This model makes embeddings, and cannot rerank"
                                            : "This model is a reranker, and makes no embeddings");
    }
    if (has_query) {
        return {Pooling::rank, 1, -1};
    }
    if (shape.pooling == Pooling::rank) {
        throw InvalidArgument("pooling", "can be rank only for a reranker");
    }
    if (shape.dimensions < 0 || shape.dimensions > facts().dimensions) {
        throw InvalidArgument("dimensions", "must be from 1 to this model's " + std::to_string(facts().dimensions));
    }
    shape.pooling = shape.pooling == Pooling::automatic ? facts().pooling : shape.pooling;
    shape.dimensions = shape.dimensions == 0 ? facts().dimensions : shape.dimensions;
    return shape;
}

std::shared_ptr<EmbeddingJob> Embedder::prepare(EmbeddingRequest request) const {
    auto job = std::make_shared<EmbeddingJob>();
    job->shape = resolved(request.shape, request.query.has_value());
    if (!request.token_lists.empty() && (request.query || !request.texts.empty())) {
        throw InvalidArgument("tokens", "cannot come with texts or a query");
    }
    for (const std::string& text : request.texts) {
        job->passages.push_back(request.query ? maker_.from_pair(*request.query, text) : maker_.from_text(text));
        pulse_.beat();
    }
    for (Tokens& tokens : request.token_lists) {
        job->passages.push_back(maker_.from_tokens(std::move(tokens)));
    }
    job->offsets = {0};
    for (const Passage& passage : job->passages) {
        const char* field = request.query ? "documents" : "input";
        const std::string entry = "entry " + std::to_string(job->offsets.size() - 1);
        const int length = count(passage.tokens);
        if (length == 0) {
            throw InvalidArgument(field, entry + " is empty");
        }
        if (passage.truncated > 0 && !request.truncate) {
            throw ContextExceeded(field, entry, length + passage.truncated, length);
        }
        job->offsets.push_back(job->offsets.back() +
                               (static_cast<size_t>(job->shape.rows_for(length)) * job->shape.dimensions));
    }
    return job;
}

bool Embedder::compute(const std::shared_ptr<EmbeddingJob>& job, const std::function<bool(float)>& on_progress) {
    job->values.resize(job->offsets.back());
    const int total = count(job->passages);
    std::unique_lock lock(mutex_);
    if (total > 0) {
        queue_.push_back(job);
        has_work_.notify_one();
    }
    for (int done = 0; done < total;) {
        has_progress_.wait(lock, [&] { return job->done > done; });
        done = job->done;
        if (job->failure) {
            std::rethrow_exception(job->failure);
        }
        lock.unlock();
        const bool goes_on = on_progress(static_cast<float>(done) / static_cast<float>(total));
        lock.lock();
        if (!goes_on) {
            withdraw(job);
            return false;
        }
    }
    return true;
}

uint64_t Embedder::pulse() {
    if (turns_.is_waiting() || is_giving_way_) {
        pulse_.beat();
    }
    return pulse_.beats();
}

void Embedder::withdraw(const std::shared_ptr<EmbeddingJob>& job) {
    queue_.erase(std::remove(queue_.begin(), queue_.end(), job), queue_.end());
}

void Embedder::run() {
    while (true) {
        {
            std::unique_lock lock(mutex_);
            has_work_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
            if (stopping_) {
                return;
            }
        }
        take_turn();
    }
}

// A reply's step is much shorter than a pass, so whoever has waited then gets as long as this turn took.
void Embedder::take_turn() {
    std::unique_lock turn(turns_);
    const auto began = Clock::now();
    while (compute_next_pass() && Clock::now() - began < shortest_turn) {
    }
    const bool was_awaited = turns_.is_awaited();
    turn.unlock();
    if (was_awaited) {
        std::unique_lock lock(mutex_);
        is_giving_way_ = true;
        has_work_.wait_for(lock, Clock::now() - began, [this] { return stopping_; });
        is_giving_way_ = false;
    }
}

// False if there was none.
bool Embedder::compute_next_pass() {
    std::unique_lock lock(mutex_);
    const std::vector<PassMember> pass = take_pass(queue_, facts().pass_tokens, facts().pass_passages);
    if (pass.empty()) {
        return false;
    }
    lock.unlock();
    std::vector<std::exception_ptr> failures(pass.size());
    try {
        std::vector<const Passage*> passages(pass.size());
        std::transform(pass.begin(), pass.end(), passages.begin(),
                       [](const PassMember& member) { return &member.passage(); });
        model_.compute(passages);
        for (int place = 0; place < count(pass); ++place) {
            if (!write_result(pass[place], place)) {
                failures[place] = std::make_exception_ptr(
                    std::runtime_error("the model gave values that are not finite. Its file may be damaged"));
            }
        }
    } catch (const std::exception&) {
        failures.assign(pass.size(), std::current_exception());
    }
    lock.lock();
    for (size_t place = 0; place < pass.size(); ++place) {
        const PassMember& member = pass[place];
        ++member.job->done;
        if (failures[place]) {
            member.job->failure = failures[place];
            withdraw(member.job);
        }
    }
    pulse_.beat();
    has_progress_.notify_all();
    return true;
}

// False if it is not finite.
bool Embedder::write_result(const PassMember& member, int place) {
    EmbeddingJob& job = *member.job;
    float* const begin = job.values.data() + job.offsets[member.index];
    if (job.shape.pooling == Pooling::rank) {
        *begin = model_.score(place);
    } else {
        pool(model_.rows(place), job.shape, begin);
    }
    const auto is_finite = [](float value) { return std::isfinite(value); };
    return std::all_of(begin, job.values.data() + job.offsets[member.index + 1], is_finite);
}

} // namespace kcpp
