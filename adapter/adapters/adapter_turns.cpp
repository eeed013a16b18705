#include "adapter/adapters/adapter_turns.h"

#include <algorithm>

namespace kcpp {
namespace {

// A change of set makes llama.cpp plan its memory anew, so a turn is as long as a reader will hardly notice.
constexpr double turn_seconds = 0.25;

} // namespace

const AdapterSet& AdapterTurns::choose(std::vector<Running>& running) {
    const auto first_with = [&](uint64_t key) {
        return std::find_if(running.begin(), running.end(),
                            [key](const Running& each) { return each.request->adapters().key() == key; });
    };
    const auto has_left = [&](uint64_t key) { return first_with(key) == running.end(); };
    bool is_new_turn = ring_.empty() || has_left(ring_.front());
    ring_.erase(std::remove_if(ring_.begin(), ring_.end(), has_left), ring_.end());
    for (const Running& each : running) {
        if (const uint64_t key = each.request->adapters().key(); std::count(ring_.begin(), ring_.end(), key) == 0) {
            ring_.push_back(key);
        }
    }
    const auto now = Clock::now();
    if (!is_new_turn && ring_.size() > 1 &&
        (steps_ >= most_steps || seconds_between(turn_began_, now) >= turn_seconds)) {
        std::rotate(ring_.begin(), ring_.begin() + 1, ring_.end());
        is_new_turn = true;
    }
    turn_began_ = is_new_turn ? now : turn_began_;
    steps_ = is_new_turn ? 1 : std::min(steps_ + 1, most_steps);
    for (Running& each : running) {
        each.rests = each.request->adapters().key() != ring_.front();
    }
    return first_with(ring_.front())->request->adapters();
}

} // namespace kcpp
