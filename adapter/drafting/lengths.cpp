#include "adapter/drafting/lengths.h"

#include "adapter/basics.h"

#include <algorithm>
#include <numeric>

namespace kcpp {
namespace {

// Estimates that only just favour drafting are as likely wrong as right.
constexpr double least_gain = 0.04;
// Tokens that only some requests gain save no step, but only rows of later ones, which cost less than the average.
constexpr double worth_if_uneven = 0.7;
constexpr int least_micro_batch = 16;

} // namespace

bool can_roll_back(const StepShape& shape, int rows_each, int rollback) {
    return !shape.uneven && shape.rows <= least_micro_batch && rows_each <= rollback + 1;
}

StepShape shape_of(const std::vector<Bid>& bids, const std::vector<int>& lengths) {
    StepShape shape{0};
    for (int index = 0; index < count(bids); ++index) {
        const int rows = bids[index].unread + lengths[index];
        shape.rows += bids[index].lanes * rows;
        shape.uneven = shape.uneven || rows != bids.front().unread + lengths.front();
        shape.reshaped = shape.reshaped || lengths[index] > 0;
    }
    return shape;
}

std::vector<int> choose_lengths(const std::vector<Bid>& bids, int spare_rows,
                                const std::function<double(const StepShape&)>& seconds_for) {
    const std::vector<int> none(bids.size());
    const StepShape plain = shape_of(bids, none);
    const double plain_seconds = seconds_for(plain);
    const double pace =
        std::accumulate(bids.begin(), bids.end(), 0.0, [](double sum, const Bid& bid) { return sum + bid.pace; });

    std::vector<int> best = none;
    double best_gain = least_gain * count(bids);
    const auto consider = [&](const std::vector<int>& lengths) {
        const StepShape shape = shape_of(bids, lengths);
        if (shape.rows - plain.rows > spare_rows) {
            return false;
        }
        double tokens = 0;
        double seconds = seconds_for(shape) - plain_seconds;
        for (int index = 0; index < count(bids); ++index) {
            const Bid& bid = bids[index];
            const int length = lengths[index];
            const double accepted = std::accumulate(bid.reach.begin(), bid.reach.begin() + length, 0.0);
            tokens += shape.uneven ? worth_if_uneven * accepted : accepted;
            if (length > 0 && bid.is_recurrent && !can_roll_back(shape, bid.unread + length, bid.rollback)) {
                const double all_right = bid.reach[length - 1];
                const double reread = ((1 - all_right) * bid.unread) + accepted - (all_right * length);
                const double row_seconds = (seconds_for({2 * shape.rows}) - seconds_for({shape.rows})) / shape.rows;
                seconds += bid.lanes * (((2 - all_right) * bid.copy_seconds) + (reread * row_seconds));
            }
        }
        if (const double gain = tokens - (seconds * pace / plain_seconds); gain > best_gain) {
            best_gain = gain;
            best = lengths;
        }
        return true;
    };

    // The likeliest tokens first, whoever they belong to.
    const auto next_worth = [&](const std::vector<int>& lengths, int index) {
        const Bid& bid = bids[index];
        return lengths[index] < count(bid.reach) ? bid.reach[lengths[index]] / bid.lanes : 0;
    };
    for (std::vector<int> lengths = none; consider(lengths);) {
        int next = 0;
        for (int index = 1; index < count(bids); ++index) {
            next = next_worth(lengths, index) > next_worth(lengths, next) ? index : next;
        }
        if (next_worth(lengths, next) == 0) {
            break;
        }
        ++lengths[next];
    }
    // Drafts of one length can be much cheaper to check.
    const auto is_shorter = [](const Bid& left, const Bid& right) { return left.reach.size() < right.reach.size(); };
    for (int length = count(std::min_element(bids.begin(), bids.end(), is_shorter)->reach); length > 0; --length) {
        consider(std::vector<int>(bids.size(), length));
    }
    return best;
}

} // namespace kcpp
