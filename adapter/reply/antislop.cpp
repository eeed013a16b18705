// The part of Reply that takes tokens back.
//
// A banned phrase sends the reply back to the token in which it began, and makes that token a suspect there. That is
// what steers a model to another thought, but it also rules out harmless phrases that begin alike. So where suspects
// leave no way out, the position turns exact: a phrase is then stopped at its last token, and the search backs up one
// token at a time. Only when that fails too is there a conflict.
#include "adapter/reply/reply.h"
#include "adapter/sampling/random.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr int most_suspects = 32;
constexpr int setbacks_before_all_is_exact = 128;
constexpr int soft_ban_stream = 16;
constexpr int most_detours_noted = 8; // at one position

} // namespace

bool Reply::reject_last_token(const std::optional<Finish>& finish) {
    if (!rules_.bans) {
        return false;
    }
    limit_matches_to_visible_text(finish.has_value());
    if (reject_for_phrase()) {
        return true;
    }
    // A grammar's optional whitespace would only put the same phrase off, again and again.
    Position& last = positions_[length() - 1];
    const bool is_padding = rules_.text_of(tokens_.back()).find_first_not_of(" \t\r\n") == std::string_view::npos;
    if (!finish && is_padding && !last.had_free_choice && !last.suspects.empty() && !last.was_forced) {
        last.suspects.push_back(tokens_.back());
        rewind(length() - 1);
        return true;
    }
    const bool ends_empty = finish && finish->reason != FinishReason::length && bans_stepped_in_ && text_.is_blank();
    const bool goes_in_circles = !finish && !explored_.empty() && explored_.count(outlook()) != 0;
    if ((ends_empty || goes_in_circles) && !last.was_forced) {
        forbid_last_token();
        return true;
    }
    return false;
}

// Bans are about what the client sees. A name can be banned and still stand in the stop string that ends a turn.
void Reply::limit_matches_to_visible_text(bool has_ended) {
    State& state = positions_.back().state;
    if (text_.has_stopped()) {
        const size_t end = text_.visible_length();
        const int cut_token = std::min(text_.token_holding(end), length() - 1);
        matches_ = positions_[cut_token].state.deferred;
        BanCursor cursor = positions_[cut_token].state.bans;
        rules_.bans->advance(cursor, text_.visible_part_of(cut_token), matches_);
        rules_.bans->finish(cursor, matches_);
    } else if (has_ended) {
        rules_.bans->finish(state.bans, matches_);
    } else if (!matches_.empty()) {
        const size_t trimmable = text_.trimmable_from();
        const auto deferred = std::partition(matches_.begin(), matches_.end(),
                                             [&](const BanMatch& match) { return match.begin < trimmable; });
        state.deferred.assign(deferred, matches_.end());
        matches_.erase(deferred, matches_.end());
    }
}

bool Reply::reject_for_phrase() {
    std::sort(matches_.begin(), matches_.end(), [](const BanMatch& left, const BanMatch& right) {
        return std::pair(left.begin, left.ban) < std::pair(right.begin, right.ban);
    });
    for (int index = 0; index < count(matches_); ++index) {
        const int begin = text_.token_holding(matches_[index].begin);
        Position& origin = positions_[begin];
        // A phrase can begin in settled text only after a rewind, when the new token completes what the old one broke.
        const bool is_exact = origin.is_exact || begin < settled_ || setbacks_ > setbacks_before_all_is_exact;
        const float keep = rules_.bans->ban(matches_[index].ban).keep;
        const bool is_let_stand = keep > 0 && (is_exact || uniform_at(rules_.sampling.seed, length(), attempt_,
                                                                      soft_ban_stream + index) < keep);
        if (is_let_stand || origin.was_forced || (is_exact && positions_[length() - 1].was_forced)) {
            continue;
        }
        ++rewinds_[matches_[index].ban];
        bans_stepped_in_ = true;
        if (is_exact || (keep == 0 && begin == length() - 1)) {
            note_detour(length() - 1, matches_[index].ban);
            forbid_last_token();
        } else {
            note_detour(begin, matches_[index].ban);
            origin.suspects.push_back(token_at(begin));
            origin.is_exact = count(origin.suspects) >= most_suspects;
            rewind(begin);
        }
        return true;
    }
    return false;
}

void Reply::note_detour(int from, int ban) {
    std::vector<ScoredToken>& detours = positions_[from].detours;
    const auto starts_detour = [](const ScoredToken& record) { return record.rank == -1; };
    if (!rules_.explain_scores || std::count_if(detours.begin(), detours.end(), starts_detour) == most_detours_noted) {
        return;
    }
    for (int position = from; position < length(); ++position) {
        const TokenScore& score = positions_[position].scores.front();
        detours.push_back({score.token, score.logprob, from - position - 1, Removal::ban, score.final_logprob, ban});
    }
}

void Reply::forbid_last_token() {
    const Token token = tokens_.back();
    rewind(length() - 1);
    positions_.back().forbidden.push_back(token);
}

// Where nearly every likely token is banned, one pass over the vocabulary is quicker than drawing them one by one.
void Reply::forbid_every_token_that_completes_a_ban() {
    if (!rules_.bans) {
        return;
    }
    Position& here = positions_.back();
    const auto is_hard = [&](const BanMatch& match) { return rules_.bans->ban(match.ban).keep == 0; };
    for (Token token = 0; token < rules_.vocabulary.size(); ++token) {
        BanCursor cursor = here.state.bans;
        matches_.clear();
        rules_.bans->advance(cursor, rules_.text_of(token), matches_);
        if (std::any_of(matches_.begin(), matches_.end(), is_hard) ||
            (tokens_left() == 1 && ends_in_hard_ban(cursor, {}))) {
            here.forbidden.push_back(token);
        }
    }
}

// A token ban causes no rewind, but it too must not be why a reply is empty.
void Reply::note_if_best_token_is_banned(const float* logits) {
    if (rules_.bans && !bans_stepped_in_ && text_.is_blank()) {
        const Tokens& banned = rules_.bans->banned_tokens();
        const auto best = std::max_element(logits, logits + rules_.vocabulary.size()) - logits;
        bans_stepped_in_ = std::find(banned.begin(), banned.end(), best) != banned.end();
    }
}

Reply::Escape Reply::escape_dead_end() {
    Position& here = positions_.back();
    if (!here.suspects.empty()) {
        here.suspects.clear();
        here.is_exact = true;
        return Escape::try_again;
    }
    // A finished grammar allows only end tokens. If those are banned, the reply is complete all the same.
    if (here.state.grammar_applies && rules_.grammar->can_end(here.state.grammar) && !cannot_end_here()) {
        return Escape::end_here;
    }
    if (length() == settled_ || positions_[length() - 1].was_forced) {
        return Escape::none;
    }
    explored_.emplace(outlook(), length());
    forbid_last_token();
    // The search goes on from here, and would never end if a loop in the grammar could bring it back.
    if (!positions_.back().had_free_choice) {
        explored_.emplace(outlook(), length());
    }
    return Escape::went_back;
}

bool Reply::ends_in_hard_ban(const BanCursor& cursor, std::vector<BanMatch> matches) const {
    if (rules_.bans) {
        rules_.bans->finish(cursor, matches);
    }
    return std::any_of(matches.begin(), matches.end(),
                       [&](const BanMatch& match) { return rules_.bans->ban(match.ban).keep == 0; });
}

bool Reply::cannot_end_here() const {
    return ends_in_hard_ban(positions_.back().state.bans, positions_.back().state.deferred);
}

size_t Reply::undecided_from() const {
    const State& state = positions_.back().state;
    size_t from = rules_.bans->undecided_from(state.bans);
    for (const BanMatch& match : state.deferred) {
        from = std::min(from, match.begin);
    }
    return from;
}

Reply::Outlook Reply::outlook() const {
    return {positions_.back().state.grammar, std::string(text_.bytes_from(undecided_from()))};
}

// A reply that is cut short can stop right after a banned word, which was waiting for the character that ends it.
void Reply::drop_final_ban() {
    while (length() > settled_ && !text_.has_stopped() && cannot_end_here()) {
        rewind(length() - 1);
    }
}

} // namespace kcpp
