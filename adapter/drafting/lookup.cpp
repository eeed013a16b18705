#include "adapter/drafting/lookup.h"

#include <algorithm>
#include <cmath>

namespace kcpp {
namespace {

constexpr int no_place = -1;
constexpr int places_per_chain = 16;
constexpr int longest_comparison = 32;
// A prediction is set after the prompt's last tokens, so that it is found from the reply's first.
constexpr int lead_in = 8;
// What lies before a difference counts this much.
constexpr double weight_past_difference = 0.35;
constexpr int most_differences = 2;

// By score, the least of each class and its usual chance where all places agree.
constexpr std::array<std::pair<double, double>, 7> score_classes = {
    {{0, 0.15}, {1.9, 0.3}, {2.9, 0.45}, {3.9, 0.6}, {5.9, 0.75}, {9.9, 0.87}, {19.9, 0.94}}};

struct Vote {
    Token token;
    double weight;
    double score; // these three are of its best place
    bool after_change;
    bool is_predicted;
};

Guess graded(const Vote& vote, double total_weight) {
    int level = 0;
    while (level + 1 < count(score_classes) && vote.score >= score_classes.at(level + 1).first) {
        ++level;
    }
    const bool is_disputed = vote.weight < 0.8 * total_weight;
    const int doubt = vote.after_change ? 2 : static_cast<int>(is_disputed);
    return {vote.token, vote.is_predicted ? Source::prediction : Source::own_text, (3 * level) + doubt,
            score_classes.at(level).second * (doubt > 0 ? 0.7 : 1)};
}

} // namespace

Lookup::Lookup(const Tokens& prompt, const std::vector<Tokens>& predictions) {
    size_t length = prompt.size();
    for (const Tokens& prediction : predictions) {
        length += prediction.size();
    }
    size_t buckets = 4096;
    while (buckets < length) {
        buckets *= 2;
    }
    for (Chain& chain : chains_) {
        chain.latest.assign(buckets, no_place);
        chain.earlier.assign(1, no_place);
    }
    const auto add = [this](Token token) { append(token); };
    for (const Tokens& prediction : predictions) {
        std::for_each(prompt.end() - std::min(count(prompt), lead_in), prompt.end(), add);
        std::for_each(prediction.begin(), prediction.end(), add);
        append(no_token);
    }
    text_begin_ = count(tokens_);
}

size_t Lookup::bucket_of(const Chain& chain, int place) const {
    uint64_t hash = 0;
    for (int index = std::max(place - chain.order, 0); index < place; ++index) {
        hash = (hash + static_cast<uint32_t>(tokens_[index]) + 1) * 0x9E3779B97F4A7C15U;
    }
    return (hash >> 32U) & (chain.latest.size() - 1);
}

void Lookup::append(Token token) {
    tokens_.push_back(token);
    for (Chain& chain : chains_) {
        chain.earlier.push_back(std::exchange(chain.latest[bucket_of(chain, count(tokens_))], count(tokens_)));
    }
}

void Lookup::remove_last() {
    for (Chain& chain : chains_) {
        chain.latest[bucket_of(chain, count(tokens_))] = chain.earlier.back();
        chain.earlier.pop_back();
    }
    tokens_.pop_back();
}

void Lookup::follow(const Tokens& text) {
    const auto differing = std::mismatch(text.begin(), text.end(), tokens_.begin() + text_begin_, tokens_.end()).first;
    while (count(tokens_) - text_begin_ > differing - text.begin()) {
        remove_last();
    }
    std::for_each(differing, text.end(), [this](Token token) { append(token); });
}

std::vector<int> Lookup::similar_places() const {
    const int end = count(tokens_);
    std::vector<int> places;
    const auto gather = [&](const Chain& chain, int skipped) {
        int place = chain.earlier[end - skipped];
        for (int found = 0; place != no_place && found < places_per_chain; place = chain.earlier[place], ++found) {
            places.push_back(place + skipped);
        }
    };
    for (const Chain& chain : chains_) {
        gather(chain, 0);
    }
    if (end > 0) {
        gather(chains_.back(), 1);
    }
    std::sort(places.begin(), places.end());
    places.erase(std::unique(places.begin(), places.end()), places.end());
    return places;
}

Lookup::Likeness Lookup::likeness_at(int place) const {
    const int end = count(tokens_);
    double score = 0;
    double weight = 1;
    int differences = 0;
    for (int back = 1; back <= std::min(place, longest_comparison) && differences <= most_differences; ++back) {
        if (tokens_[place - back] == tokens_[end - back]) {
            score += weight;
        } else {
            weight *= weight_past_difference;
            ++differences;
        }
    }
    return {score, tokens_[place - 1] != tokens_[end - 1]};
}

Guess Lookup::guess(const std::function<bool(Token)>& may_follow) const {
    std::vector<Vote> votes;
    double total_weight = 0;
    for (const int place : similar_places()) {
        const Token token = tokens_[place];
        const auto [score, after_change] = likeness_at(place);
        if (score < 1 || !may_follow(token)) {
            continue;
        }
        auto vote = std::find_if(votes.begin(), votes.end(), [&](const Vote& each) { return each.token == token; });
        vote = vote != votes.end() ? vote : votes.insert(vote, {token, 0, 0, false, false});
        const double weight = std::pow(score, 3);
        vote->weight += weight;
        total_weight += weight;
        if (score >= vote->score) {
            *vote = {token, vote->weight, score, after_change, place < text_begin_};
        }
    }
    // Of equals, the one that first appeared latest.
    const auto best = std::max_element(votes.rbegin(), votes.rend(),
                                       [](const Vote& left, const Vote& right) { return left.weight < right.weight; });
    return best == votes.rend() ? Guess{} : graded(*best, total_weight);
}

} // namespace kcpp
