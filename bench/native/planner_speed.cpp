// Prints, as JSON, the milliseconds that planning takes for a long prompt against many long conversations.
#include "adapter/cache/reuse_plan.h"

#include <cstdio>
#include <random>

using namespace kcpp;

namespace {

constexpr int length = 100'000;
constexpr int conversations = 100;
constexpr int changes = 5;
constexpr int changed_tokens = 60;
constexpr int vocabulary_size = 150'000;
constexpr int rounds = 41;

// Negative if the plan is not the one expected.
double median_milliseconds(int common_start) {
    std::mt19937 random(common_start);
    const auto draw = [&] { return static_cast<Token>(random() % vocabulary_size); };
    std::vector<Transcript> transcripts(conversations);
    std::vector<Offer> offers;
    for (Transcript& transcript : transcripts) {
        for (int position = 0; position < length; ++position) {
            transcript.append_read(!offers.empty() && position < common_start ? transcripts[0].tokens[position]
                                                                              : draw());
        }
        transcript.identity = {0, offers.size() + 1, length, length};
        offers.emplace_back().transcript = &transcript;
        offers.back().can_shift = true;
    }
    Tokens prompt = transcripts.back().tokens;
    for (int change = 0; change < changes; ++change) {
        const int position = common_start + changed_tokens + (change * ((length - common_start) / changes));
        std::generate_n(prompt.begin() + position, changed_tokens, draw);
    }

    std::vector<double> times;
    for (int round = 0; round < rounds; ++round) {
        const auto started = Clock::now();
        const ReusePlan plan = plan_reuse({prompt, length - 1}, offers, Costs(), length);
        times.push_back(1000 * seconds_between(started, Clock::now()));
        if (plan.source != conversations - 1 || count(plan.moves) != changes) {
            return -1;
        }
    }
    std::sort(times.begin(), times.end());
    return times[rounds / 2];
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    std::printf("{\"1,000\": %f, \"90,000\": %f}\n", median_milliseconds(1000), median_milliseconds(90'000));
}
