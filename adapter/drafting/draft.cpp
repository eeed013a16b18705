#include "adapter/drafting/draft.h"

#include "adapter/cache/alignment.h"
#include "adapter/drafting/forced_text.h"

namespace kcpp {
namespace {

// No row is so cheap that it pays below this.
constexpr double least_reach = 0.08;
constexpr double callers_first_chance = 0.8;

} // namespace

Draft::Draft(const Writer& writer, Lookup& lookup, Acceptance& acceptance)
    : writer_(writer), lookup_(lookup), acceptance_(acceptance), outset_(writer.reply->outset()),
      is_open_(writer.longest > 0) {
    if (is_open_) {
        lookup_.follow(writer.reply->tokens());
    }
}

const Tokens& Draft::text() const {
    if (text_.empty()) {
        text_ = writer_.reply->tokens();
        text_.insert(text_.end(), tokens_.begin(), tokens_.end());
    }
    return text_;
}

const TokenMask* Draft::allowed() {
    return outset_.grammar ? writer_.reply->rules().grammar->allowed(*outset_.grammar) : nullptr;
}

// A token that ends the reply needs no row.
bool Draft::may_follow(Token token, const TokenMask* mask) const {
    const Vocabulary& vocabulary = writer_.reply->rules().vocabulary;
    return token >= 0 && token < vocabulary.size() && !vocabulary.is_end(token) &&
           (mask == nullptr || mask->contains(token));
}

Guess Draft::callers_guess(const TokenMask* mask) const {
    const Tokens& suggested = writer_.suggested;
    const int depth = count(tokens_);
    if (depth >= count(suggested) || common_prefix_length(tokens_, suggested) < depth ||
        !may_follow(suggested[depth], mask)) {
        return {};
    }
    return {suggested[depth], Source::caller, std::min(depth, 1), callers_first_chance};
}

double Draft::gather_free_guesses() {
    const TokenMask* mask = allowed();
    const Guess found = lookup_.guess([&](Token token) { return may_follow(token, mask); });
    const Guess forced = mask != nullptr ? guess_forced_text(*mask, writer_.reply->rules().vocabulary) : Guess{};
    const Guess suggested = callers_guess(mask);
    guesses_.push_back({found, forced, suggested});
    return std::max({acceptance_.chance(found), acceptance_.chance(forced), acceptance_.chance(suggested)});
}

void Draft::add_drafters_guess(Guess guess) {
    for (const Guess& other : guesses_.back()) {
        if (other.token == guess.token && guess.token != no_token) {
            guess.grade += Guess::grade_count / 2;
            guess.first_chance += (1 - guess.first_chance) * 0.6 * acceptance_.chance(other);
            break;
        }
    }
    guesses_.back().push_back(guess);
}

void Draft::take_best_guess() {
    const auto by_chance = [this](const Guess& left, const Guess& right) {
        return acceptance_.chance(left) < acceptance_.chance(right);
    };
    const Guess best = *std::max_element(guesses_.back().begin(), guesses_.back().end(), by_chance);
    const double reach = reach_of_all() * acceptance_.chance(best);
    is_open_ = reach >= least_reach && may_follow(best.token, allowed());
    if (!is_open_) {
        return;
    }
    if (outset_.grammar) {
        outset_.grammar = writer_.reply->rules().grammar->advance(*outset_.grammar, best.token);
    }
    tokens_.push_back(best.token);
    reach_.push_back(reach);
    lookup_.append(best.token);
    if (!text_.empty()) {
        text_.push_back(best.token);
    }
    is_open_ = count(tokens_) < writer_.longest;
}

Token Draft::draw(Sampler& sampler, const float* logits) {
    const Reply& reply = *writer_.reply;
    DrawInput input{logits, nullptr, &text(), {}, allowed(), reply.length() + count(tokens_), outset_.attempt};
    if (reply.rules().bans) {
        input.bans.push_back(&reply.rules().bans->banned_tokens());
    }
    return sampler.sample(reply.rules().sampling, input, outset_.sampler);
}

void Draft::judge_in_hindsight(Sampler& sampler, const float* logits, int back) {
    const Reply& reply = *writer_.reply;
    const Tokens before(reply.tokens().begin(), reply.tokens().end() - back);
    const DrawInput input{logits, nullptr, &before, {}, nullptr, reply.length() - back, outset_.attempt};
    SamplerState state = outset_.sampler;
    acceptance_.note(drafter_as_a_whole,
                     sampler.sample(reply.rules().sampling, input, state) == reply.tokens()[before.size()]);
}

void Draft::check(int index, Token written) {
    if (index >= count(guesses_)) {
        return;
    }
    for (const Guess& guess : guesses_[index]) {
        acceptance_.note(guess, guess.token == written);
        if (guess.source == Source::drafter) {
            acceptance_.note(drafter_as_a_whole, guess.token == written);
        }
    }
}

} // namespace kcpp
