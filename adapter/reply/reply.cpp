#include "adapter/reply/reply.h"

namespace kcpp {
namespace {

// A grammar can lead into a ban, so text for which it left few choices is held back, for a search to go over again.
constexpr int few_choices = 128;
constexpr int most_tokens_held_for_grammar = 64;
constexpr int rejections_before_sweep = 8;
// The rest of the batch waits while tokens are tried, so a position counts as a dead end after this many.
constexpr int most_rejections = 2 * few_choices;
constexpr int most_setbacks = 512;
constexpr size_t longest_pattern_trigger = 256; // bytes

std::vector<std::string> all_stops(const ReplyOptions& options) {
    std::vector<std::string> stops = options.stops;
    stops.insert(stops.end(), options.turn_stops.begin(), options.turn_stops.end());
    return stops;
}

Finish conflict() {
    return {FinishReason::conflict, "the bans forbid every way to go on that the request's other rules allow"};
}

} // namespace

void append_scores(std::vector<ScoredToken>& records, const std::vector<TokenScore>& scores) {
    for (int rank = 0; rank < count(scores); ++rank) {
        const TokenScore& score = scores[rank];
        records.push_back({score.token, score.logprob, rank, score.removed_by, score.final_logprob});
    }
}

Reply::Reply(const ReplyOptions& options, Toolkit& toolkit, Tokens prompt, int max_length)
    : rules_(options, toolkit), tokens_(std::move(prompt)), prompt_length_(count(tokens_)), max_length_(max_length),
      unread_grammar_prefix_(options.grammar_prefix), unread_grammar_openings_(options.grammar_openings),
      text_(all_stops(options), options.trim_stop), positions_(1) {
    State& state = positions_.front().state;
    state.sampler = initial_sampler_state(rules_.sampling);
    if (rules_.thinking) {
        state.thinking = options.turn.empty() ? rules_.thinking->after_prompt(tokens_)
                                              : rules_.thinking->after_turn_start(options.turn);
    }
    state.grammar = rules_.grammar_start;
    state.grammar_applies = rules_.grammar && !(rules_.grammar_awaits_thinking && state.thinking.open);
    if (rules_.bans) {
        // A character can be spread over as many tokens as it has bytes.
        const Tokens prompt_end(tokens_.end() - std::min(prompt_length_, 4), tokens_.end());
        state.bans = rules_.bans->start(rules_.vocabulary.detokenize(prompt_end, /*render_special=*/true));
    }
}

// Not in the constructor, because a grammar advances only on the scheduler's thread.
void Reply::read_grammar_prefix() {
    const std::string prefix = std::exchange(unread_grammar_prefix_, "");
    State& state = positions_.front().state;
    if (prefix.empty() || !state.grammar_applies) {
        return;
    }
    auto advanced = rules_.grammar->advance(rules_.grammar_start, prefix);
    if (!advanced && rules_.grammar_awaits_thinking && rules_.thinking) {
        advanced = rules_.grammar->advance(rules_.grammar_start, rules_.thinking->after_first_block(prefix));
    }
    if (!advanced) {
        throw std::runtime_error("the text that the grammar is to continue does not fit that grammar");
    }
    state.grammar = *advanced;
}

void Reply::read_grammar_opening() {
    const std::vector<Pieces> openings = std::exchange(unread_grammar_openings_, {});
    State& state = positions_.front().state;
    if (openings.empty() || !state.grammar_applies) {
        return;
    }
    for (const Pieces& opening : openings) {
        if (const auto advanced = rules_.grammar->advance(rules_.grammar_start, opening)) {
            state.grammar = *advanced;
            return;
        }
    }
    throw std::runtime_error("the start of the assistant's turn does not fit the chat template's own grammar");
}

Reply::Logits Reply::processed(Logits logits) {
    if (!rules_.hooks.process) {
        return logits;
    }
    processed_.assign(logits.raw, logits.raw + rules_.vocabulary.size());
    if (logits.negative != nullptr) {
        apply_guidance(processed_, logits.negative, rules_.sampling.guidance_scale);
    }
    rules_.hooks.process(tokens_, processed_.data());
    return {logits.raw, processed_.data(), nullptr};
}

std::optional<Finish> Reply::write(Sampler& sampler, const float* raw_logits, const float* negative_logits) {
    if (tokens_left() == 0) {
        return Finish{FinishReason::length, ""};
    }
    read_grammar_prefix();
    read_grammar_opening();
    const Logits logits = processed({raw_logits, raw_logits, negative_logits});
    note_if_best_token_is_banned(logits.main);
    // A token that is rejected where it stands costs only another draw from the same logits.
    const int position = length();
    for (int rejections = 0; length() == position; ++rejections) {
        if (rejections == rejections_before_sweep) {
            forbid_every_token_that_completes_a_ban();
        }
        SamplerState sampler_state = positions_.back().state.sampler;
        const Token token = rejections < most_rejections ? choose(sampler, logits, sampler_state) : no_token;
        if (token == no_token) {
            const Escape escape = escape_dead_end();
            if (escape == Escape::end_here || escape == Escape::none) {
                return escape == Escape::none ? conflict() : Finish{FinishReason::end_token, ""};
            }
        } else if (auto finish = append(token, sampler_state); !reject_last_token(finish)) {
            settle();
            const bool is_done = !finish && rules_.hooks.is_done && rules_.hooks.is_done(tokens_, logits.main);
            return is_done ? Finish{FinishReason::criterion, ""} : finish;
        }
        ++attempt_;
    }
    return ++setbacks_ > most_setbacks ? std::optional(conflict()) : std::nullopt;
}

Token Reply::choose(Sampler& sampler, const Logits& logits, SamplerState& sampler_state) {
    Position& here = positions_.back();
    DrawInput input{logits.main, logits.negative, &tokens_, {&here.suspects, &here.forbidden},
                    nullptr,     length(),        attempt_};
    if (rules_.bans) {
        input.bans.push_back(&rules_.bans->banned_tokens());
    }
    const bool owes_an_answer = rules_.grammar && !rules_.grammar_is_lazy && !here.state.grammar_applies;
    if (length() < rules_.min_tokens || owes_an_answer) {
        input.bans.push_back(&rules_.vocabulary.special_tokens().ends);
    }
    if (here.state.grammar_applies) {
        input.allowed = rules_.grammar->allowed(here.state.grammar);
    }
    here.had_free_choice = input.allowed == nullptr || input.allowed->size() > few_choices;

    Token token = rules_.thinking ? rules_.thinking->forced_token(here.state.thinking) : no_token;
    here.was_forced = token != no_token && (input.allowed == nullptr || input.allowed->contains(token));
    token = here.was_forced ? token : sampler.sample(rules_.sampling, input, sampler_state);
    if (token == no_token || rules_.top_logprobs < 0) {
        return token;
    }
    if (!rules_.post_sampling_probs) {
        here.scores = raw_scores(logits.raw, rules_.vocabulary.size(), token, rules_.top_logprobs);
    } else if (here.was_forced) {
        here.scores.assign(1 + std::min(rules_.top_logprobs, 1), {token, 0});
    } else {
        here.scores = sampler.last_scores(rules_.top_logprobs);
    }
    if (rules_.explain_scores && !here.was_forced) {
        sampler.explain(rules_.sampling, input, here.state.sampler, here.scores);
    }
    return token;
}

std::optional<Finish> Reply::append(Token token, const SamplerState& sampler_state) {
    Position next;
    State& state = next.state = positions_.back().state;
    state.sampler = sampler_state;
    if (state.grammar_applies && !rules_.vocabulary.is_end(token)) {
        state.grammar = rules_.grammar->advance(state.grammar, token);
    }
    if (rules_.thinking) {
        follow_thinking(state, rules_.thinking->advance(state.thinking, token, positions_.back().was_forced));
    }
    matches_ = std::exchange(state.deferred, {});
    if (rules_.bans) {
        rules_.bans->advance(state.bans, rules_.text_of(token), matches_);
    }
    positions_.push_back(std::move(next));
    tokens_.push_back(token);
    look_for_trigger_pattern(positions_.back().state);

    if (auto stop = text_.append(rules_.text_of(token))) {
        const bool ends_turn = std::count(rules_.turn_stops.begin(), rules_.turn_stops.end(), *stop) > 0;
        return ends_turn ? Finish{FinishReason::end_token, ""} : Finish{FinishReason::stop_string, std::move(*stop)};
    }
    const GrammarState& grammar = positions_.back().state.grammar;
    if (rules_.ends_reply(token) ||
        (rules_.ends_with_grammar && !grammar.awaits_trigger() && rules_.grammar->can_end(grammar))) {
        return Finish{FinishReason::end_token, ""};
    }
    for (const auto& [stop_token, stop] : rules_.stop_tokens) {
        if (token == stop_token) {
            return Finish{FinishReason::stop_string, stop};
        }
    }
    return tokens_left() > 0 ? std::nullopt : std::optional(Finish{FinishReason::length, ""});
}

// A trigger that is only thought about starts no grammar. But the tag that opens a call may also close the thinking.
void Reply::follow_thinking(State& state, std::string_view closed_by) const {
    if (!rules_.grammar || (state.grammar_applies && !state.grammar.awaits_trigger())) {
        return;
    }
    if (!closed_by.empty() && state.grammar.awaits_trigger()) {
        state.grammar = rules_.grammar->advance(rules_.grammar_start, closed_by).value_or(rules_.grammar_start);
    }
    state.grammar_applies = !state.thinking.open;
}

void Reply::look_for_trigger_pattern(State& state) const {
    if (!state.grammar_applies || !state.grammar.awaits_trigger() || !rules_.grammar->has_patterns()) {
        return;
    }
    std::string latest;
    size_t of_reply = std::string::npos;
    for (int index = count(tokens_) - 1; index >= 0 && latest.size() < longest_pattern_trigger; --index) {
        latest.insert(0, rules_.vocabulary.spelling(tokens_[index]));
        of_reply = index == prompt_length_ ? latest.size() : of_reply;
    }
    const size_t reply_start = of_reply == std::string::npos ? of_reply : latest.size() - of_reply;
    state.grammar = rules_.grammar->after_pattern(latest, reply_start).value_or(state.grammar);
}

void Reply::settle() {
    if (length() > furthest_) {
        furthest_ = length();
        setbacks_ = 0;
    }
    int certain = length();
    if (rules_.bans) {
        while (certain > std::max(settled_, length() - most_tokens_held_for_grammar) &&
               !positions_[certain - 1].had_free_choice) {
            --certain;
        }
        certain = std::min(certain, text_.token_holding(undecided_from()));
    }
    settled_ = std::max(settled_, certain);
    for (auto entry = explored_.begin(); entry != explored_.end();) {
        entry = entry->second < settled_ ? explored_.erase(entry) : std::next(entry);
    }
}

void Reply::rewind(int length) {
    if (length < sent_) {
        throw std::logic_error("a reply cannot be rewound past a token that was already sent");
    }
    text_.rewind(length);
    positions_.resize(length + 1);
    tokens_.resize(prompt_length_ + length);
    settled_ = std::min(settled_, length);
}

Released Reply::release(bool ended) {
    if (ended) {
        drop_final_ban();
    }
    Released released{
        ended ? text_.release_rest() : text_.release(settled_, /*whole_tokens=*/rules_.top_logprobs >= 0), {}, {}, {}};
    const int sent = ended ? text_.visible_tokens() : std::min(settled_, text_.released_tokens());
    const auto reply = tokens_.begin() + prompt_length_;
    released.tokens.assign(reply + std::min(sent_, length()), reply + (ended ? length() : std::max(sent, sent_)));
    for (; sent_ < sent; ++sent_) {
        if (!rules_.ends_reply(token_at(sent_))) {
            append_scores(released.scores, positions_[sent_].scores);
            const std::vector<ScoredToken>& detours = positions_[sent_].detours;
            released.scores.insert(released.scores.end(), detours.begin(), detours.end());
            released.pieces.push_back({token_at(sent_), std::string(text_.visible_part_of(sent_))});
        }
        // Nothing can come back here, and a long list of patterns or forbidden tokens is large.
        positions_[sent_] = {};
    }
    return released;
}

} // namespace kcpp
