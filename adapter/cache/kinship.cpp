#include "adapter/cache/kinship.h"

namespace kcpp {
namespace {

constexpr int ending_length = 256;
// A template opens the reply with a few tokens that the next turn may lack.
constexpr int most_missing_from_ending = 8;
constexpr int least_own_tokens = 16;
// Fewer tokens at the start are only the template's.
constexpr int least_opening = 16;

// The runs are in the order of their ends.
int covered_between(const std::vector<Run>& runs, int begin, int end) {
    int covered = 0;
    for (const Run& run : runs) {
        const int until = std::min(run.end.cached, end);
        covered += std::max(0, until - std::max(run.begin.cached, begin));
        begin = std::max(begin, until);
    }
    return covered;
}

bool has_its_ending(const Identity& identity, const Overlap& overlap) {
    const int end = identity.prompt_length;
    const int begin = std::max(0, end - ending_length);
    const int in_prefix = std::clamp(overlap.prefix.cached, begin, end) - begin;
    const int missing = end - begin - in_prefix - covered_between(overlap.found, begin, end);
    return end > 0 && missing <= std::min(most_missing_from_ending, end / 4);
}

bool has_most_of_its_own_text(const Transcript& transcript, const Overlap& overlap) {
    const Identity& identity = transcript.identity;
    const int needed = std::max(least_own_tokens, (identity.prompt_length - identity.own_from) / 2);
    return covered_between(overlap.ordered, identity.own_from, transcript.length()) >= needed;
}

// As a request for a summary does: it has a short instruction where the card was. A trim adds nothing there, and an
// entry that changes at every turn stays about as long.
bool has_another_opening(const Overlap& overlap) {
    if (overlap.prefix.cached >= least_opening || overlap.ordered.size() < 2) {
        return false;
    }
    const Run between{overlap.prefix, overlap.ordered[1].begin};
    return between.cached_length() > disposable_tail && between.prompt_length() > most_missing_from_ending &&
           2 * between.prompt_length() < between.cached_length();
}

} // namespace

int Overlap::tokens() const {
    return covered_between(ordered, 0, reach());
}

int Overlap::place_in_prompt(int cached) const {
    for (const Run& run : ordered) {
        if (run.end.cached > cached) {
            return std::min(run.begin.prompt + std::max(0, cached - run.begin.cached), run.end.prompt);
        }
    }
    return ordered.back().end.prompt;
}

bool is_same_conversation(const Transcript& transcript, const Overlap& overlap, uint64_t owner) {
    // One form filled in with two long texts also ends alike.
    const bool is_mostly_known = 3 * overlap.tokens() >= 2 * overlap.ordered.back().end.prompt;
    return transcript.identity.owner == owner && is_mostly_known &&
           (has_its_ending(transcript.identity, overlap) || has_most_of_its_own_text(transcript, overlap));
}

bool is_next_version(const Transcript& transcript, const Overlap& overlap) {
    return overlap.reach() >= transcript.identity.prompt_length - disposable_tail && !has_another_opening(overlap);
}

} // namespace kcpp
