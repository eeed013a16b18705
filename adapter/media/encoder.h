// Runs the projector beside the scheduler. One picture can take seconds, and cannot be divided into batches, so it is
// encoded on a thread of its own. Where both need the same cores, that thread computes only in turns that the
// scheduler gives it, and is held between two nodes of its graph while replies go on.
#pragma once

#include "adapter/media/media.h"
#include "adapter/pulse.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

namespace kcpp {

// Used by one thread only.
class Encoder {
  public:
    Encoder(bool takes_turns, Pulse& pulse) : takes_turns_(takes_turns), pulse_(pulse), thread_(&Encoder::run, this) {}
    ~Encoder();
    Encoder(const Encoder&) = delete;
    Encoder& operator=(const Encoder&) = delete;

    struct Failure {
        std::shared_ptr<Segment> segment;
        std::string cause;
    };
    // Call before each step, with the segments that are needed next, the most urgent first. Work on any other is
    // dropped. `all_wait` says that the model has nothing to compute until one of them is encoded.
    std::optional<Failure> work_on(const std::vector<std::shared_ptr<Segment>>& wanted, bool all_wait);

  private:
    void run();
    bool goes_on();

    bool takes_turns_;
    Pulse& pulse_;
    Clock::time_point rests_until_;

    std::mutex mutex_; // guards the next six
    std::shared_ptr<Segment> job_;
    std::optional<Failure> failure_;
    Clock::time_point turn_ends_;
    bool has_turn_ = false;
    bool is_dropped_ = false;
    bool is_closing_ = false;
    std::condition_variable changed_;
    std::thread thread_;
};

} // namespace kcpp
