// Finds the text that a prompt and a cached conversation have in common.
#pragma once

#include "adapter/runner/vocabulary.h"

namespace kcpp {

int common_prefix_length(const Tokens& left, const Tokens& right);

// The same place in the text, as an index into the prompt's tokens and into the cached ones.
struct Point {
    int prompt = 0;
    int cached = 0;
};

struct Run {
    Point begin;
    Point end;

    int prompt_length() const { return end.prompt - begin.prompt; }
    int cached_length() const { return end.cached - begin.cached; }
};

class Aligner {
  public:
    // With `spellings`, tokens match where they divide the same text differently.
    Aligner(const Tokens& prompt, const Vocabulary* spellings) : prompt_(prompt), spellings_(spellings) {}

    // How far the two go on alike from `from`, without passing `limit` on either side.
    Point follow(const Tokens& cached, Point from, Point limit) const;
    // The first point of the run that is at or past `least` on both sides, or else its end.
    Point first_past(const Tokens& cached, const Run& run, Point least) const;

    // From a few samples: about how many cached tokens after `from` occur in the prompt.
    int estimate_found(const Tokens& cached, int from);
    // The cached runs after `from` that occur anywhere in the prompt, in cached order. They may overlap.
    std::vector<Run> find_runs(const Tokens& cached, int from);
    // Those that cover the most text while keeping their order on both sides, cut so that none overlaps another or
    // starts before `after`.
    std::vector<Run> in_order(const Tokens& cached, std::vector<Run> runs, Point after) const;

  private:
    Point past_respelling(const Tokens& cached, Point from) const;
    void build_index();
    Run longest_run_from(const Tokens& cached, int from, int most_tokens);

    const Tokens& prompt_;
    const Vocabulary* spellings_;
    // Prompt positions by the hash of the tokens that start there: the first of each bucket, and the next of each.
    std::vector<int32_t> first_;
    std::vector<int32_t> next_;
    unsigned bucket_shift_ = 0;
};

} // namespace kcpp
