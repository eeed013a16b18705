#include "adapter/cache/alignment.h"

#include "adapter/media/cells.h"

#include <cstring>

namespace kcpp {
namespace {

constexpr int window = 12;
constexpr int stride = 4;
constexpr int samples = 16;
// These three bound the work on text that repeats itself.
constexpr int most_occurrences = 16;
constexpr int most_looking_back = 256;
constexpr int most_runs = 128;
constexpr int longest_respelling = 12;
constexpr uint64_t multiplier = 0x9E3779B97F4A7C15;
constexpr int32_t nowhere = -1;

int alike(const Token* left, const Token* right, int most) {
    constexpr int block = 256;
    int length = 0;
    while (length + block <= most && std::memcmp(left + length, right + length, block * sizeof(Token)) == 0) {
        length += block;
    }
    while (length < most && left[length] == right[length]) {
        ++length;
    }
    return length;
}

uint64_t hash_of_window(const Token* tokens) {
    uint64_t hash = 0;
    for (int index = window - 1; index >= 0; --index) {
        hash = (hash + static_cast<uint64_t>(tokens[index])) * multiplier;
    }
    return hash;
}

int overlap(Point earlier_end, Point later_begin) {
    return std::max({0, earlier_end.prompt - later_begin.prompt, earlier_end.cached - later_begin.cached});
}

} // namespace

int common_prefix_length(const Tokens& left, const Tokens& right) {
    return alike(left.data(), right.data(), std::min(count(left), count(right)));
}

// Where the two next end a token together, having spelt the same bytes. `from` itself if they do not.
Point Aligner::past_respelling(const Tokens& cached, Point from) const {
    if (spellings_ == nullptr) {
        return from;
    }
    // Text that looks like a control token is not that token.
    const auto refill = [this](std::string_view& rest, const Tokens& tokens, int& index) {
        if (rest.empty() && index < count(tokens) && !is_media(tokens[index]) &&
            !spellings_->is_special(tokens[index])) {
            rest = spellings_->spelling(tokens[index++]);
        }
        return !rest.empty();
    };
    std::string_view ours;
    std::string_view theirs;
    for (Point at = from; std::max(at.prompt - from.prompt, at.cached - from.cached) < longest_respelling;) {
        if (!refill(ours, prompt_, at.prompt) || !refill(theirs, cached, at.cached)) {
            break;
        }
        const size_t bytes = std::min(ours.size(), theirs.size());
        if (ours.substr(0, bytes) != theirs.substr(0, bytes)) {
            break;
        }
        ours.remove_prefix(bytes);
        theirs.remove_prefix(bytes);
        if (ours.empty() && theirs.empty()) {
            return at;
        }
    }
    return from;
}

Point Aligner::follow(const Tokens& cached, Point from, Point limit) const {
    limit = {std::min(limit.prompt, count(prompt_)), std::min(limit.cached, count(cached))};
    for (Point at = from;;) {
        const int most = std::min(limit.prompt - at.prompt, limit.cached - at.cached);
        const int same = alike(prompt_.data() + at.prompt, cached.data() + at.cached, most);
        at = {at.prompt + same, at.cached + same};
        const Point past = same < most ? past_respelling(cached, at) : at;
        if (past.prompt == at.prompt || overlap(past, limit) > 0) {
            return at;
        }
        at = past;
    }
}

Point Aligner::first_past(const Tokens& cached, const Run& run, Point least) const {
    Point at = run.begin;
    while (overlap(least, at) > 0 && at.cached < run.end.cached) {
        at =
            prompt_[at.prompt] == cached[at.cached] ? Point{at.prompt + 1, at.cached + 1} : past_respelling(cached, at);
    }
    return at;
}

void Aligner::build_index() {
    unsigned bits = 4;
    while ((size_t{1} << bits) < 2 * prompt_.size()) {
        ++bits;
    }
    bucket_shift_ = 64 - bits;
    first_.assign(size_t{1} << bits, nowhere);
    next_.resize(prompt_.size());
    uint64_t weight_of_last = 1;
    for (int index = 0; index < window; ++index) {
        weight_of_last *= multiplier;
    }
    // Backwards, so that each bucket lists its positions in order.
    uint64_t hash = 0;
    for (int position = count(prompt_) - 1; position >= 0; --position) {
        if (position + window < count(prompt_)) {
            hash -= static_cast<uint64_t>(prompt_[position + window]) * weight_of_last;
        }
        hash = (hash + static_cast<uint64_t>(prompt_[position])) * multiplier;
        if (position + window <= count(prompt_)) {
            next_[position] = std::exchange(first_[hash >> bucket_shift_], position);
        }
    }
}

// Empty if the window of tokens at `from` is nowhere in the prompt.
Run Aligner::longest_run_from(const Tokens& cached, int from, int most_tokens) {
    if (first_.empty()) {
        build_index();
    }
    Run longest;
    int position = first_[hash_of_window(&cached[from]) >> bucket_shift_];
    for (int tried = 0; position != nowhere && tried < most_occurrences; ++tried, position = next_[position]) {
        if (alike(&prompt_[position], &cached[from], window) == window) {
            const Point begin{position, from};
            const Run run{begin, follow(cached, begin, {count(prompt_), from + most_tokens})};
            longest = run.cached_length() > longest.cached_length() ? run : longest;
        }
    }
    return longest;
}

int Aligner::estimate_found(const Tokens& cached, int from) {
    const int64_t span = count(cached) - window - from;
    int hits = 0;
    for (int sample = 0; sample < samples && span > 0; ++sample) {
        const int position = from + static_cast<int>(span * ((2 * sample) + 1) / (int64_t{2} * samples));
        hits += longest_run_from(cached, position, window).cached_length() > 0 ? 1 : 0;
    }
    return static_cast<int>(span * hits / samples);
}

std::vector<Run> Aligner::find_runs(const Tokens& cached, int from) {
    std::vector<Run> runs;
    for (int position = from; position + window <= count(cached);) {
        Run run = longest_run_from(cached, position, count(cached) - position);
        if (run.cached_length() == 0) {
            position += stride;
            continue;
        }
        const int earliest = std::max(from, position - most_looking_back);
        while (run.begin.cached > earliest && run.begin.prompt > 0 &&
               cached[run.begin.cached - 1] == prompt_[run.begin.prompt - 1]) {
            run.begin = {run.begin.prompt - 1, run.begin.cached - 1};
        }
        runs.push_back(run);
        position = run.end.cached;
    }
    return runs;
}

std::vector<Run> Aligner::in_order(const Tokens& cached, std::vector<Run> runs, Point after) const {
    if (count(runs) > most_runs) {
        std::nth_element(runs.begin(), runs.begin() + most_runs, runs.end(), [](const Run& left, const Run& right) {
            return left.cached_length() > right.cached_length();
        });
        runs.resize(most_runs);
        std::sort(runs.begin(), runs.end(),
                  [](const Run& left, const Run& right) { return left.end.cached < right.end.cached; });
    }
    runs.insert(runs.begin(), {after, after});
    std::vector<int> covered(runs.size(), 0); // by the best chain that ends in each run
    std::vector<int> previous(runs.size(), nowhere);
    for (int later = 1; later < count(runs); ++later) {
        for (int earlier = 0; earlier < later; ++earlier) {
            const int added = runs[later].cached_length() - overlap(runs[earlier].end, runs[later].begin);
            const bool is_reachable = earlier == 0 || previous[earlier] != nowhere;
            if (is_reachable && added > 0 && covered[earlier] + added > covered[later]) {
                covered[later] = covered[earlier] + added;
                previous[later] = earlier;
            }
        }
    }
    std::vector<Run> backwards;
    for (auto index = std::max_element(covered.begin(), covered.end()) - covered.begin(); index > 0;
         index = previous[index]) {
        backwards.push_back(runs[index]);
    }
    std::vector<Run> chain;
    for (auto run = backwards.rbegin(); run != backwards.rend(); ++run) {
        run->begin = first_past(cached, *run, chain.empty() ? after : chain.back().end);
        if (run->cached_length() > 0) {
            chain.push_back(*run);
        }
    }
    return chain;
}

} // namespace kcpp
