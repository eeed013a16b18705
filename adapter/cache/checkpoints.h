#pragma once

#include "adapter/runner/runner.h"

#include <algorithm>
#include <memory>
#include <vector>

namespace kcpp {

struct Checkpoint {
    int length = 0;           // tokens that the sequence held
    bool ends_prompt = false; // a retry, or the next turn of a chat, resumes here
    std::shared_ptr<const State> state;
};

// The few points that one sequence can go back to when its memory cannot be rewound, shortest first.
class Checkpoints {
  public:
    void add(Checkpoint checkpoint) {
        drop_after(checkpoint.length - 1);
        list_.push_back(std::move(checkpoint));
        if (count(list_) > most) {
            drop_least_useful();
        }
    }

    // The longest of at most `length` tokens, or null.
    const Checkpoint* latest_within(int length) const {
        const auto found = std::find_if(list_.rbegin(), list_.rend(),
                                        [length](const Checkpoint& checkpoint) { return checkpoint.length <= length; });
        return found == list_.rend() ? nullptr : &*found;
    }

    void drop_after(int length) {
        while (!list_.empty() && list_.back().length > length) {
            list_.pop_back();
        }
    }

    // The oldest goes, except that the latest prompt's end goes last of all.
    void drop_least_useful() {
        const auto ends_prompt = [](const Checkpoint& checkpoint) { return checkpoint.ends_prompt; };
        const bool spare_first =
            list_.size() > 1 && list_.front().ends_prompt && std::none_of(list_.begin() + 1, list_.end(), ends_prompt);
        list_.erase(list_.begin() + (spare_first ? 1 : 0));
    }

    const std::vector<Checkpoint>& list() const { return list_; }

  private:
    static constexpr int most = 4;
    std::vector<Checkpoint> list_;
};

} // namespace kcpp
