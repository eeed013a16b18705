#include "adapter/media/encoder.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr auto turn = std::chrono::milliseconds(100);
// After a turn, other requests get one part of the time for so many that it took.
constexpr int encoders_share = 3;

} // namespace

Encoder::~Encoder() {
    {
        const std::scoped_lock lock(mutex_);
        is_closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
}

std::optional<Encoder::Failure> Encoder::work_on(const std::vector<std::shared_ptr<Segment>>& wanted, bool all_wait) {
    std::unique_lock lock(mutex_);
    if (job_) {
        is_dropped_ = is_dropped_ || std::find(wanted.begin(), wanted.end(), job_) == wanted.end();
    } else if (!failure_ && !wanted.empty() && !wanted.front()->is_encoded) {
        job_ = wanted.front();
    }
    const auto started = Clock::now();
    if (job_ && (!takes_turns_ || all_wait || is_dropped_ || started >= rests_until_)) {
        has_turn_ = true;
        turn_ends_ = takes_turns_ ? started + turn : Clock::time_point::max();
        changed_.notify_all();
        const auto is_over = [this] { return !has_turn_; };
        if (takes_turns_) {
            changed_.wait(lock, is_over);
            rests_until_ = Clock::now() + ((Clock::now() - started) / encoders_share);
        } else if (all_wait) {
            changed_.wait_for(lock, turn, is_over);
        }
    }
    return std::exchange(failure_, std::nullopt);
}

bool Encoder::goes_on() {
    pulse_.beat();
    std::unique_lock lock(mutex_);
    if (!is_dropped_ && Clock::now() >= turn_ends_) {
        has_turn_ = false;
        changed_.notify_all();
        changed_.wait(lock, [this] { return has_turn_ || is_closing_; });
    }
    return !is_dropped_ && !is_closing_;
}

void Encoder::run() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [this] { return has_turn_ || is_closing_; });
        if (is_closing_) {
            return;
        }
        const std::shared_ptr<Segment> segment = job_;
        lock.unlock();
        std::optional<Failure> failure;
        bool is_whole = true;
        try {
            std::vector<float> rows = segment->media->encode(*segment, [&] { return is_whole = goes_on(); });
            if (is_whole) {
                segment->rows = std::move(rows);
                segment->is_encoded = true;
            }
        } catch (const std::exception& error) {
            failure = Failure{segment, error.what()};
        }
        lock.lock();
        failure_ = is_whole ? std::move(failure) : std::nullopt;
        job_ = nullptr;
        has_turn_ = is_dropped_ = false;
        changed_.notify_all();
    }
}

} // namespace kcpp
