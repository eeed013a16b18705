#include "adapter/cache/reuse_plan.h"

#include "adapter/cache/kinship.h"

namespace kcpp {
namespace {

// Models park their spare attention on the first tokens. Those are never moved, and never replaced by moved ones.
constexpr int anchor = 8;
// Moved text has not seen what was added before it, so the newest tokens are read to take that in.
constexpr int newest_after_splice = 128;
constexpr int newest_after_shift = 32;
constexpr int shortest_move = 32;
// Only so many offers are searched for runs; the others count with their prefix.
constexpr int finalists = 3;

class Planner {
  public:
    Planner(const Demand& demand, const std::vector<Offer>& offers, const Costs& costs, int most_staleness)
        : demand_(demand), offers_(offers), costs_(costs), most_staleness_(most_staleness),
          aligner_(demand.tokens, demand.spellings) {}

    ReusePlan plan();

  private:
    struct Finding {
        int identical = 0; // tokens at the start
        Overlap overlap;
        bool is_same = false;
        bool is_replaced = false;
    };

    void compare();
    void search_finalists();
    int exact_prefix(int source) const;
    ReusePlan keeping(int source, int cached_tokens) const;
    std::optional<ReusePlan> moving(int source) const;
    std::vector<Run> movable_runs(int source) const;
    void add_fresh_parts(const Transcript& transcript, const Run& run, int changed, std::vector<Run>& parts) const;
    void count_and_price(ReusePlan& plan) const;
    void name_conversation(ReusePlan& plan) const;

    const Demand& demand_;
    const std::vector<Offer>& offers_;
    const Costs& costs_;
    int most_staleness_;
    Aligner aligner_;
    std::vector<Finding> findings_;
    int exact_in_pool_ = 0;
};

void keep_cheaper(ReusePlan& best, ReusePlan other) {
    if (std::pair(other.seconds, !other.in_place) < std::pair(best.seconds, !best.in_place)) {
        best = std::move(other);
    }
}

// Within a run, where cells of media pair off one to one.
Point at_length(Point point, int cached) {
    return {point.prompt + cached - point.cached, cached};
}

Point whole_before(const Tokens& cached, Point point) {
    return at_length(point, kcpp::whole_before(cached, point.cached));
}

// For each of the ordered runs, the tokens that have come or gone before it.
std::vector<int> changes_before(const std::vector<Run>& runs) {
    std::vector<int> changes{0};
    for (size_t index = 1; index < runs.size(); ++index) {
        const Run between{runs[index - 1].end, runs[index].begin};
        changes.push_back(changes.back() + between.prompt_length() + between.cached_length());
    }
    return changes;
}

ReusePlan Planner::plan() {
    compare();
    ReusePlan exact;
    count_and_price(exact);
    ReusePlan approximate = exact;
    for (int source = 0; source < count(offers_); ++source) {
        keep_cheaper(exact, keeping(source, exact_prefix(source)));
        if (demand_.exact) {
            continue;
        }
        const Finding& finding = findings_[source];
        const int usable = finding.is_same ? finding.overlap.prefix.cached : offers_[source].transcript->exact;
        if (std::min(usable, finding.overlap.prefix.cached) > exact_prefix(source)) {
            keep_cheaper(approximate, keeping(source, std::min(usable, finding.overlap.prefix.cached)));
        }
        if (auto moved = moving(source)) {
            keep_cheaper(approximate, std::move(*moved));
        }
    }
    ReusePlan chosen = exact.seconds - approximate.seconds > cheap_seconds ? approximate : exact;
    name_conversation(chosen);
    return chosen;
}

void Planner::compare() {
    for (const Offer& offer : offers_) {
        const Tokens& cached = offer.transcript->tokens;
        Finding& finding = findings_.emplace_back();
        finding.identical = common_prefix_length(demand_.tokens, cached);
        const Point ends{count(demand_.tokens), count(cached)};
        finding.overlap.prefix =
            whole_before(cached, aligner_.follow(cached, {finding.identical, finding.identical}, ends));
        finding.overlap.ordered = {{{}, finding.overlap.prefix}};
        if (!offer.restore_seconds) {
            exact_in_pool_ = std::max(exact_in_pool_, exact_prefix(count(findings_) - 1));
        }
    }
    search_finalists();
    for (int source = 0; source < count(offers_); ++source) {
        const Transcript& transcript = *offers_[source].transcript;
        Finding& finding = findings_[source];
        finding.is_same = is_same_conversation(transcript, finding.overlap, demand_.owner);
        finding.is_replaced = finding.is_same && is_next_version(transcript, finding.overlap);
    }
}

void Planner::search_finalists() {
    std::vector<std::pair<double, int>> prospects;
    for (int source = 0; source < count(offers_); ++source) {
        const Transcript& transcript = *offers_[source].transcript;
        const Point prefix = findings_[source].overlap.prefix;
        if (transcript.identity.owner != demand_.owner || count(demand_.tokens) - prefix.prompt < shortest_move) {
            continue;
        }
        if (const int found = aligner_.estimate_found(transcript.tokens, prefix.cached); found > 0) {
            const double saved = (prefix.cached + found) * costs_.read_token;
            prospects.emplace_back(offers_[source].restore_seconds.value_or(0) - saved, source);
        }
    }
    std::sort(prospects.begin(), prospects.end());
    prospects.resize(std::min(count(prospects), finalists));
    for (const auto& [seconds, source] : prospects) {
        const Tokens& cached = offers_[source].transcript->tokens;
        Overlap& overlap = findings_[source].overlap;
        overlap.found = aligner_.find_runs(cached, overlap.prefix.cached);
        const std::vector<Run> ordered = aligner_.in_order(cached, overlap.found, overlap.prefix);
        overlap.ordered.insert(overlap.ordered.end(), ordered.begin(), ordered.end());
    }
}

int Planner::exact_prefix(int source) const {
    return std::min({findings_[source].identical, offers_[source].transcript->exact, demand_.reusable});
}

// As many of the source's first `cached_tokens` as its memory can go back to.
ReusePlan Planner::keeping(int source, int cached_tokens) const {
    const Offer& offer = offers_[source];
    const auto point_within = [&](int length) {
        const int identical = std::min({findings_[source].identical, demand_.reusable, length});
        const Tokens& cached = offer.transcript->tokens;
        return whole_before(cached, aligner_.follow(cached, {identical, identical}, {demand_.reusable, length}));
    };
    const Point common = point_within(cached_tokens);
    Point by_sharing = offer.is_rewindable ? common : Point();
    for (const int checkpoint : offer.checkpoints) {
        const Point there = checkpoint <= common.cached ? point_within(checkpoint) : Point();
        by_sharing = there.cached == checkpoint ? there : by_sharing;
    }
    const Point by_cutting = common.cached >= offer.shortest_cut ? common : by_sharing;
    const int lost = offer.transcript->length() - by_cutting.cached;

    ReusePlan plan;
    plan.in_place =
        !offer.busy && by_cutting.cached > 0 &&
        (lost <= std::min(disposable_tail, by_cutting.cached) || lost <= by_cutting.cached - by_sharing.cached);
    if (const Point kept = plan.in_place ? by_cutting : by_sharing; kept.cached > 0) {
        plan.source = source;
        plan.keep = kept.cached;
        plan.taken = {{{}, kept}};
    }
    count_and_price(plan);
    return plan;
}

std::optional<ReusePlan> Planner::moving(int source) const {
    const Offer& offer = offers_[source];
    const Overlap& overlap = findings_[source].overlap;
    if (!offer.can_shift || !findings_[source].is_same) {
        return std::nullopt;
    }
    const std::vector<Run> runs = movable_runs(source);
    if (runs.empty()) {
        return std::nullopt;
    }
    ReusePlan plan;
    plan.source = source;
    plan.in_place = !offer.busy && findings_[source].is_replaced;
    plan.keep = overlap.prefix.cached;
    plan.taken = {overlap.ordered.front()};
    const std::vector<int> changes = changes_before(overlap.ordered);
    size_t whole = 0;
    int length = plan.keep;
    for (const Run& run : runs) {
        while (overlap.ordered[whole].end.cached < run.end.cached) {
            ++whole;
        }
        length += run.begin.prompt - plan.taken.back().end.prompt;
        plan.moves.push_back({run.begin.cached, length, run.cached_length(), changes[whole]});
        length += run.cached_length();
        plan.taken.push_back(run);
    }
    count_and_price(plan);
    return plan;
}

std::vector<Run> Planner::movable_runs(int source) const {
    const Transcript& transcript = *offers_[source].transcript;
    const std::vector<Run>& ordered = findings_[source].overlap.ordered;
    const std::vector<int> changes = changes_before(ordered);
    std::vector<Run> parts;
    int added = 0;
    for (size_t index = 1; index < ordered.size(); ++index) {
        Run run = ordered[index];
        // Text that was read beside another picture, or beside none, says nothing true of this one.
        const auto prompt = demand_.tokens.begin();
        if (std::any_of(prompt + ordered[index - 1].end.prompt, prompt + run.begin.prompt, is_media)) {
            break;
        }
        added += run.begin.prompt - ordered[index - 1].end.prompt;
        const int newest = added > 0 ? newest_after_splice : newest_after_shift;
        const int limit = std::min(demand_.reusable, count(demand_.tokens) - newest);
        run.begin = aligner_.first_past(transcript.tokens, run, {anchor, anchor});
        if (run.begin.prompt < limit) {
            run.end = aligner_.follow(transcript.tokens, run.begin, {limit, run.end.cached});
            add_fresh_parts(transcript, run, changes[index], parts);
        }
    }
    return parts;
}

// The stretches of the run that stay within the bound on staleness, and are long enough to be worth a step.
void Planner::add_fresh_parts(const Transcript& transcript, const Run& run, int changed,
                              std::vector<Run>& parts) const {
    const auto is_fresh = [&](int staleness) { return staleness + changed <= most_staleness_; };
    const auto first = transcript.staleness.begin();
    const auto last = first + run.end.cached;
    for (Run rest = run; rest.cached_length() > 0;) {
        const auto begin = static_cast<int>(std::find_if(first + rest.begin.cached, last, is_fresh) - first);
        const auto end = static_cast<int>(std::find_if_not(first + begin, last, is_fresh) - first);
        Run part;
        part.begin = aligner_.first_past(transcript.tokens, rest, {0, begin});
        part.end = aligner_.follow(transcript.tokens, part.begin, {run.end.prompt, end});
        const Run whole{at_length(part.begin, whole_after(transcript.tokens, part.begin.cached)),
                        whole_before(transcript.tokens, part.end)};
        if (whole.cached_length() >= shortest_move && whole.prompt_length() * costs_.read_token > costs_.step) {
            parts.push_back(whole);
        }
        rest.begin = aligner_.first_past(transcript.tokens, {part.end, run.end}, {0, end});
    }
}

void Planner::count_and_price(ReusePlan& plan) const {
    for (const Run& run : plan.taken) {
        plan.reused += run.prompt_length();
    }
    plan.seconds = (count(demand_.tokens) - plan.reused) * costs_.read_token;
    if (plan.source == no_offer) {
        return;
    }
    const Offer& offer = offers_[plan.source];
    const int exact = std::min(exact_prefix(plan.source), plan.keep);
    plan.approximate = plan.reused - exact;
    if (!plan.moves.empty()) {
        const int reach = plan.taken.back().end.cached;
        const int shared = plan.in_place ? std::min(offer.shared, reach) : reach;
        plan.seconds += costs_.shift + (count(plan.moves) * costs_.step) +
                        (std::max(0, shared - plan.moves.front().from) * offer.copy_seconds_per_token);
    }
    if (offer.restore_seconds) {
        const int length = offer.transcript->length();
        // All of it is needed to know it again as the same conversation.
        plan.restore = offer.is_rewindable && !findings_[plan.source].is_same ? plan.keep : length;
        const int lent = offer.is_rewindable ? std::min(exact_in_pool_, exact) : 0;
        plan.seconds += costs_.step + (*offer.restore_seconds * (plan.restore - lent) / length);
    }
}

void Planner::name_conversation(ReusePlan& plan) const {
    int most = 0;
    for (int source = 0; source < count(offers_); ++source) {
        const Finding& finding = findings_[source];
        if (!finding.is_same) {
            plan.shared_with_others = std::max(plan.shared_with_others, finding.identical);
        } else if (finding.overlap.tokens() > most) {
            const Identity& identity = offers_[source].transcript->identity;
            most = finding.overlap.tokens();
            plan.lineage = finding.is_replaced ? identity.lineage : 0;
            plan.own_from = finding.overlap.place_in_prompt(identity.own_from);
        }
    }
}

} // namespace

Tokens ReusePlan::respelt(const Tokens& prompt, const Tokens& cached) const {
    Tokens tokens;
    int done = 0;
    for (const Run& run : taken) {
        tokens.insert(tokens.end(), prompt.begin() + done, prompt.begin() + run.begin.prompt);
        tokens.insert(tokens.end(), cached.begin() + run.begin.cached, cached.begin() + run.end.cached);
        done = run.end.prompt;
    }
    tokens.insert(tokens.end(), prompt.begin() + done, prompt.end());
    return tokens;
}

ReusePlan plan_reuse(const Demand& demand, std::vector<Offer> offers, const Costs& costs, int most_staleness) {
    const Transcript nothing;
    for (Offer& offer : offers) {
        if (offer.transcript->identity.adapters != demand.adapters) {
            offer = Offer();
            offer.transcript = &nothing;
        }
    }
    ReusePlan plan = Planner(demand, offers, costs, most_staleness).plan();
    int growth = 0;
    for (const Run& run : plan.taken) {
        growth += run.cached_length() - run.prompt_length();
    }
    if (growth <= demand.most_growth) {
        return plan;
    }
    Demand literal = demand;
    literal.spellings = nullptr;
    return Planner(literal, offers, costs, most_staleness).plan();
}

} // namespace kcpp
