#include "adapter/sampling/infill.h"

#include <cmath>

namespace kcpp {
namespace {

constexpr double least_text_probability = 0.2;

struct Choice {
    Candidate candidate;
    std::string_view text;
    double probability;
};

// For each choice, the likeliest of itself, those that begin it and those that it begins. In the order of their text,
// the choices that begin one form a stack, no deeper than that text is long.
std::vector<int> likeliest_relatives(const std::vector<Choice>& sorted_by_text) {
    std::vector<int> relatives(sorted_by_text.size());
    const auto offer = [&](int index, int relative) {
        if (likelier(sorted_by_text[relative].candidate, sorted_by_text[relatives[index]].candidate)) {
            relatives[index] = relative;
        }
    };
    std::vector<int> prefixes;
    for (int index = 0; index < count(sorted_by_text); ++index) {
        relatives[index] = index;
        const std::string_view text = sorted_by_text[index].text;
        while (!prefixes.empty() && text.rfind(sorted_by_text[prefixes.back()].text, 0) != 0) {
            prefixes.pop_back();
        }
        for (const int prefix : prefixes) {
            offer(index, prefix);
            offer(prefix, index);
        }
        if (!text.empty()) {
            prefixes.push_back(index);
        }
    }
    return relatives;
}

// Each choice hands its probability to its likeliest relative, who may hand it on.
void pool_relatives(std::vector<Choice>& choices) {
    std::sort(choices.begin(), choices.end(), [](const Choice& left, const Choice& right) {
        return left.text != right.text ? left.text < right.text : left.candidate.token < right.candidate.token;
    });
    const std::vector<int> relatives = likeliest_relatives(choices);
    for (int index = 0; index < count(choices); ++index) {
        int heir = index;
        while (relatives[heir] != heir) {
            heir = relatives[heir];
        }
        const double probability = std::exchange(choices[index].probability, 0);
        choices[heir].probability += probability;
    }
}

double sum_of(const std::vector<Choice>& choices) {
    double sum = 0;
    for (const Choice& choice : choices) {
        sum += choice.probability;
    }
    return sum;
}

} // namespace

Token likeliest_end(const Candidates& candidates, const Vocabulary& vocabulary) {
    Candidate best = {no_token, dropped};
    for (const Token token : vocabulary.special_tokens().ends) {
        best = std::min(best, Candidate{token, candidates.logit_of(token)}, likelier);
    }
    return best.token;
}

void apply_infill(Candidates& candidates, const Vocabulary& vocabulary, Token end) {
    // Counting a whole vocabulary as candidates would make the faintest end token win.
    candidates.keep_best(statistics_size);
    const double normaliser = candidates.log_normaliser();
    std::vector<Choice> ends;
    std::vector<Choice> texts;
    for (const Candidate& candidate : candidates.all()) {
        (vocabulary.is_end(candidate.token) ? ends : texts)
            .push_back({candidate, vocabulary.piece(candidate.token), std::exp(candidate.logit - normaliser)});
    }
    if (sum_of(ends) * (count(ends) + count(texts)) > sum_of(texts)) {
        for (const Choice& text : texts) {
            candidates.drop(text.candidate.token);
        }
        return;
    }

    pool_relatives(texts);
    for (const Choice& text : texts) {
        const auto pooled = static_cast<float>(normaliser + std::log(text.probability));
        candidates.change(text.candidate.token,
                          [&](float) { return text.probability >= least_text_probability ? pooled : dropped; });
    }
    const Choice& best = *std::max_element(texts.begin(), texts.end(), [](const Choice& left, const Choice& right) {
        return left.probability < right.probability;
    });
    if (best.probability < least_text_probability) {
        candidates.reset({{end != no_token ? end : best.candidate.token, 0}});
    }
}

} // namespace kcpp
