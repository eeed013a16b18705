// Prints, as one JSON object, the median milliseconds that each preset takes to choose a token.
#include "adapter/sampling/sampler.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <cmath>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <random>

using namespace kcpp;

namespace {

constexpr int vocabulary_size = 150000;
constexpr int history_size = 8192;
constexpr int rows_of_each_shape = 16;
constexpr int draws = 201;

// Processor time where the system measures it finely, so that other programs count for little.
double milliseconds_now() {
#ifdef CLOCK_THREAD_CPUTIME_ID
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (static_cast<double>(now.tv_sec) * 1e3) + (static_cast<double>(now.tv_nsec) / 1e6);
#else
    return seconds_between({}, Clock::now()) * 1e3;
#endif
}

std::vector<std::string> made_up_words() {
    std::vector<std::string> words;
    for (int index = scripted::vocabulary_size; index < vocabulary_size; ++index) {
        words.push_back(" " + std::to_string(index));
    }
    return words;
}

// Zipf's law with noise, over shuffled ids. An exponent of 2 leaves a few likely tokens, and 0.8 thousands.
std::vector<LogitRow> made_up_rows(double zipf_exponent, std::mt19937& random) {
    std::normal_distribution<double> noise(0, 0.5);
    std::vector<LogitRow> rows(rows_of_each_shape, LogitRow(vocabulary_size));
    for (LogitRow& row : rows) {
        for (int rank = 0; rank < vocabulary_size; ++rank) {
            row[rank] = static_cast<float>((zipf_exponent * (10 - std::log(rank + 3))) + noise(random));
        }
        std::shuffle(row.begin(), row.end(), random);
    }
    return rows;
}

// Words as frequent as in prose, and an ending that repeats an earlier passage, so that DRY has work.
Tokens made_up_history(std::mt19937& random) {
    std::uniform_real_distribution<double> log_rank(0, std::log(vocabulary_size - scripted::vocabulary_size));
    Tokens history(history_size);
    for (Token& token : history) {
        token = scripted::vocabulary_size - 1 + static_cast<Token>(std::exp(log_rank(random)));
    }
    std::copy_n(history.begin() + 1000, 12, history.end() - 12);
    return history;
}

std::vector<std::pair<std::string, SamplingSettings>> presets() {
    SamplingSettings role_play;
    role_play.min_p = 0.05F;
    role_play.rep_pen = 1.05F;
    role_play.rep_pen_range = history_size;
    role_play.rep_pen_slope = 0.7F;
    role_play.dry_multiplier = 0.8F;
    role_play.dry_sequence_breakers = {"\n", ":", "\"", "*"};
    role_play.xtc_threshold = 0.1F;
    role_play.xtc_probability = 1;
    role_play.temperature = 1.1F;

    SamplingSettings role_play_top_p = role_play;
    role_play_top_p.top_p = 0.95F;

    SamplingSettings kobold_defaults;
    kobold_defaults.rep_pen_range = 320;
    kobold_defaults.top_k = 100;
    kobold_defaults.top_p = 0.92F;
    kobold_defaults.temperature = 0.75F;

    return {{"role_play", role_play}, {"role_play_top_p", role_play_top_p}, {"kobold_defaults", kobold_defaults}};
}

double median_milliseconds(Sampler& sampler, const SamplingSettings& settings, const std::vector<LogitRow>& rows,
                           const Tokens& history) {
    SamplerState state = initial_sampler_state(settings);
    DrawInput input;
    input.history = &history;
    std::vector<double> times;
    for (input.position = 0; input.position < draws; ++input.position) {
        input.logits = rows[input.position % rows.size()].data();
        const double start = milliseconds_now();
        sampler.sample(settings, input, state);
        times.push_back(milliseconds_now() - start);
    }
    std::sort(times.begin(), times.end());
    return times[draws / 2];
}

} // namespace

int main() try {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the same rows in every run
    const scripted::ScriptedVocabulary vocabulary(true, made_up_words());
    const Tokens history = made_up_history(random);
    const std::pair<const char*, std::vector<LogitRow>> shapes[] = {{"peaked", made_up_rows(2, random)},
                                                                    {"flat", made_up_rows(0.8, random)}};
    Sampler sampler(vocabulary);
    const char* separator = "{";
    for (const auto& [preset, settings] : presets()) {
        for (const auto& [shape, rows] : shapes) {
            std::printf("%s\"%s_%s\": %.4f", std::exchange(separator, ", "), preset.c_str(), shape,
                        median_milliseconds(sampler, settings, rows, history));
        }
    }
    std::puts("}");
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
