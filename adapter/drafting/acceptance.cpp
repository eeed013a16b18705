#include "adapter/drafting/acceptance.h"

#include <algorithm>
#include <cmath>

namespace kcpp {
namespace {

constexpr double checks_to_halve_gain = 6;
// So that a long run of one kind is soon outweighed when the text changes.
constexpr double largest_amount = 2.5;

} // namespace

double Record::log_odds(const Guess& guess) const {
    const OfSource& source = sources_.at(static_cast<size_t>(guess.source));
    return source.all.value + source.grades.at(guess.grade).value;
}

void Record::learn(const Guess& guess, double surprise) {
    OfSource& source = sources_.at(static_cast<size_t>(guess.source));
    for (Amount* amount : {&source.all, &source.grades.at(guess.grade)}) {
        const double gain = first_gain_ / (1 + (amount->checks / checks_to_halve_gain));
        amount->checks += gain > last_gain_ ? 1 : 0;
        amount->value = std::clamp(amount->value + (gain * surprise), -largest_amount, largest_amount);
    }
}

double Acceptance::chance(const Guess& guess) const {
    if (guess.token == no_token) {
        return 0;
    }
    const double odds = guess.first_chance / (1 - guess.first_chance);
    return 1 / (1 + (std::exp(-common_.log_odds(guess) - own_.log_odds(guess)) / odds));
}

void Acceptance::note(const Guess& guess, bool was_right) {
    if (guess.token != no_token) {
        const double surprise = (was_right ? 1 : 0) - chance(guess);
        own_.learn(guess, surprise);
        common_.learn(guess, surprise);
    }
}

} // namespace kcpp
