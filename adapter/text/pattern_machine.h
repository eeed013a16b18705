// Runs all of a list's patterns side by side (a Pike machine). A character costs at most a few visits to each step.
#pragma once

#include "adapter/text/ban.h"
#include "adapter/text/pattern_compiler.h"

namespace kcpp {

// A match in the making.
struct PatternThread {
    int step;
    size_t begin;
};

// In order of `begin`, so that where two meet on one step the earlier goes on.
using PatternThreads = std::vector<PatternThread>;

// A folded character with what comes before it.
struct PatternInput {
    char32_t character; // `no_character` at the reply's end
    Gap gap;
    bool starts_line;
    size_t offset;
};

class PatternMachine {
  public:
    // Throws PatternError.
    void add(std::u32string_view pattern, bool whole_word, int ban);

    bool empty() const { return steps_.empty(); }
    size_t step_count() const { return steps_.size(); }
    size_t memory_size() const;

    // Of a pattern's matches, reports the one that is complete first, from its earliest begin. That pattern then starts
    // afresh, so its matches never overlap, and a soft ban is not tried again for each further letter of `\w+`.
    void read(PatternThreads& threads, const PatternInput& input, std::vector<BanMatch>& matches) const;

  private:
    struct Step : PatternStep {
        int match_step = 0;       // of its pattern, whose operand is the ban
        bool is_complete = false; // leads to the match with no character and no condition
    };
    class Pass;

    void mark_complete_steps(int first_step);
    void index_start(int first_step);

    std::vector<Step> steps_;
    std::vector<CharacterSet> sets_;
    // For each bucket of characters, the first steps of the patterns that may begin with one.
    std::vector<std::vector<int>> starts_;
};

} // namespace kcpp
