// Everything here runs from the newest token to the oldest: a token's age is its index in the reversed window.
#include "adapter/sampling/dry.h"

#include <array>
#include <cmath>

namespace kcpp {
namespace {

// For each age above 0, how many tokens from there on equal those from age 0 on: the Z algorithm.
std::vector<int> repeat_lengths(const Tokens& window) {
    const int size = count(window);
    std::vector<int> lengths(size);
    // Of the matches so far, the one that reaches furthest. What lies inside it has been compared before.
    int known_start = 0;
    int known_end = 0;
    for (int age = 1; age < size; ++age) {
        int length = age < known_end ? std::min(lengths[age - known_start], known_end - age) : 0;
        while (age + length < size && window[length] == window[age + length]) {
            ++length;
        }
        lengths[age] = length;
        if (age + length > known_end) {
            known_start = age;
            known_end = age + length;
        }
    }
    return lengths;
}

// Whether `head`, the first bytes of the token at `age`, ends with `breaker` once older tokens are put before it.
bool completes(std::string_view breaker, std::string_view head, const Tokens& window, int age,
               const Vocabulary& vocabulary) {
    while (true) {
        const size_t shared = std::min(breaker.size(), head.size());
        if (!std::equal(breaker.end() - shared, breaker.end(), head.end() - shared)) {
            return false;
        }
        breaker.remove_suffix(shared);
        if (breaker.empty() || ++age == count(window)) {
            return breaker.empty();
        }
        head = vocabulary.spelling(window[age]);
    }
}

// How many tokens follow the one in which the last breaker ends, counting no further than `limit`.
int tokens_after_breaker(const Tokens& window, int limit, const std::vector<std::string>& breakers,
                         const Vocabulary& vocabulary) {
    std::array<bool, 256> is_last_byte{};
    for (const std::string& breaker : breakers) {
        if (!breaker.empty()) {
            is_last_byte[static_cast<unsigned char>(breaker.back())] = true;
        }
    }
    for (int age = 0; age < limit; ++age) {
        for (std::string_view head = vocabulary.spelling(window[age]); !head.empty(); head.remove_suffix(1)) {
            const auto ends_here = [&](const std::string& breaker) {
                return !breaker.empty() && completes(breaker, head, window, age, vocabulary);
            };
            if (is_last_byte[static_cast<unsigned char>(head.back())] &&
                std::any_of(breakers.begin(), breakers.end(), ends_here)) {
                return age;
            }
        }
    }
    return limit;
}

} // namespace

void apply_dry(Candidates& candidates, const Tokens& history, const SamplingSettings& settings,
               const Vocabulary& vocabulary, TokenTally& longest_repeats) {
    const int allowed = settings.dry_allowed_length;
    const int size =
        std::min(settings.dry_penalty_last_n > 0 ? settings.dry_penalty_last_n : INT32_MAX, count(history));
    if (settings.dry_multiplier <= 0 || settings.dry_base <= 0 || size <= allowed) {
        return;
    }
    const Tokens window(history.rbegin(), history.rbegin() + size);
    const std::vector<int> lengths = repeat_lengths(window);
    // A breaker that is older than the longest repeat changes nothing, so the text is usually read only a little way.
    const int reach = std::max(*std::max_element(lengths.begin(), lengths.end()), allowed + 1);
    const int unbroken = tokens_after_breaker(window, reach, settings.dry_sequence_breakers, vocabulary);
    if (unbroken <= allowed) {
        return;
    }

    longest_repeats.clear();
    for (int age = 1; age < size; ++age) {
        if (lengths[age] >= allowed) {
            int& longest = longest_repeats[window[age - 1]];
            longest = std::max(longest, std::min(lengths[age], unbroken));
        }
    }
    for (const Token token : longest_repeats.tokens()) {
        const double loss = settings.dry_multiplier * std::pow(settings.dry_base, longest_repeats[token] - allowed);
        candidates.change(token, [loss](float logit) { return bounded(logit - loss); });
    }
}

} // namespace kcpp
