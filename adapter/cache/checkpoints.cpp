#include "adapter/cache/checkpoints.h"

#include "adapter/media/cells.h"

namespace kcpp {
namespace {

constexpr double fork_weight = 4;
constexpr int shortest_message = 16;

// The last that is at most `limit`, or 0.
int last_within(const std::vector<int>& ascending, int limit) {
    const auto after = std::upper_bound(ascending.begin(), ascending.end(), limit);
    return after == ascending.begin() ? 0 : *std::prev(after);
}

} // namespace

void Checkpoints::add(Checkpoint checkpoint) {
    drop_after(checkpoint.length - 1);
    list_.push_back(std::move(checkpoint));
}

const Checkpoint* Checkpoints::latest_within(int length) const {
    const auto found = std::find_if(list_.rbegin(), list_.rend(),
                                    [length](const Checkpoint& checkpoint) { return checkpoint.length <= length; });
    return found == list_.rend() ? nullptr : &*found;
}

void Checkpoints::drop_after(int length) {
    while (!list_.empty() && list_.back().length > length) {
        list_.pop_back();
    }
}

void Checkpoints::thin_to(int most, int end) {
    while (count(list_) > most) {
        int least_missed = 0;
        double least_loss = std::numeric_limits<double>::infinity();
        bool has_passed_prompt_end = false;
        for (int index = count(list_) - 1; index >= 0; --index) {
            const Checkpoint& checkpoint = list_[index];
            if (checkpoint.landmark == Landmark::prompt_end && !std::exchange(has_passed_prompt_end, true)) {
                continue;
            }
            // What an edit just before the next checkpoint would reread, against what it must read in any case.
            const int before = index > 0 ? list_[index - 1].length : 0;
            const int after = index + 1 < count(list_) ? list_[index + 1].length : end;
            const double loss = (checkpoint.landmark == Landmark::fork ? fork_weight : 1) * (after - before) /
                                (end - after + shortest_message);
            if (loss < least_loss) {
                least_loss = loss;
                least_missed = index;
            }
        }
        list_.erase(list_.begin() + least_missed);
    }
}

std::vector<int> guess_message_starts(const Tokens& tokens, const Vocabulary& vocabulary) {
    std::vector<int> starts;
    for (int position = 1; position < count(tokens); ++position) {
        if (is_media(tokens[position - 1]) || is_media(tokens[position])) {
            continue;
        }
        const std::string_view before = vocabulary.spelling(tokens[position - 1]);
        if (vocabulary.is_special(tokens[position]) || (!before.empty() && before.back() == '\n')) {
            starts.push_back(position);
        }
    }
    return starts;
}

std::vector<int> checkpoint_places(int prompt_length, const std::vector<int>& message_starts, int most, int interval) {
    std::vector<int> places;
    for (int place = prompt_length - checkpoint_margin; place > 0 && count(places) < most;) {
        places.push_back(place);
        const int distance = std::max(interval, prompt_length - place);
        const int start = last_within(message_starts, place - (places.size() == 1 ? shortest_message : distance));
        place = start > 0 && start >= place - (2 * distance) ? start : place - distance;
    }
    return places;
}

} // namespace kcpp
