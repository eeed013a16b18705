#include "adapter/cache/reuse_plan.h"

#include <algorithm>

namespace kcpp {
namespace {

// About one reply: a retry replaces the old one, rather than push some other conversation out to keep both.
constexpr int disposable_tail = 256;

bool is_worth_cutting(const Offer& offer) {
    const int lost = offer.length - offer.in_place;
    const int gained_over_fork = offer.in_place - offer.by_fork;
    return !offer.busy && offer.in_place > 0 &&
           (lost <= std::min(disposable_tail, offer.in_place) || lost <= gained_over_fork);
}

SequenceId least_valued_idle(const std::vector<Offer>& offers, SequenceId except) {
    const auto value = [&](SequenceId id) { return std::pair(offers[id].length > 0, offers[id].last_used); };
    SequenceId least = no_sequence;
    for (SequenceId id = 0; id < count(offers); ++id) {
        if (!offers[id].busy && id != except && (least == no_sequence || value(id) < value(least))) {
            least = id;
        }
    }
    if (least == no_sequence) {
        throw std::logic_error("no sequence is idle");
    }
    return least;
}

} // namespace

ReusePlan plan_reuse(const std::vector<Offer>& offers) {
    ReusePlan best;
    for (SequenceId id = 0; id < count(offers); ++id) {
        const bool cut = is_worth_cutting(offers[id]);
        const int keep = cut ? offers[id].in_place : offers[id].by_fork;
        if (keep > best.keep || (cut && keep == best.keep)) {
            best = {id, cut ? id : no_sequence, keep};
        }
    }
    if (best.target == no_sequence) {
        best.target = least_valued_idle(offers, best.source);
    }
    return best;
}

} // namespace kcpp
