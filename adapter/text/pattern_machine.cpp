#include "adapter/text/pattern_machine.h"

#include "adapter/basics.h"

#include <algorithm>
#include <bitset>

namespace kcpp {
namespace {

using Kind = PatternStep::Kind;

// One for each ASCII character; all the others share the rest.
constexpr size_t bucket_count = size_t{2} * ascii_end;

size_t bucket_of(char32_t character) {
    return character < ascii_end ? character : ascii_end + character % ascii_end;
}

std::bitset<bucket_count> buckets_of(const CharacterSet& set) {
    std::bitset<bucket_count> buckets;
    for (char32_t bucket = 0; bucket < bucket_count; ++bucket) {
        buckets[bucket] = bucket < ascii_end ? set.contains(bucket, traits_of(bucket)) : set.may_reach_beyond_ascii();
    }
    return buckets;
}

bool holds(Kind condition, const PatternInput& input) {
    switch (condition) {
    case Kind::line_start:
        return input.starts_line;
    case Kind::line_end:
        return input.character == '\n' || input.character == no_character;
    case Kind::word_boundary:
        return input.gap.is_word_boundary();
    case Kind::no_word_boundary:
        return !input.gap.is_word_boundary();
    case Kind::word_start:
        return input.gap.may_begin_word();
    case Kind::word_end:
        return input.gap.may_end_word();
    default:
        return false;
    }
}

} // namespace

// Kept for each system thread, so that reading a character neither allocates nor clears a table of all steps.
struct PatternScratch {
    std::vector<uint64_t> last_visits;
    uint64_t pass_number = 0;
    std::vector<int> forks;
    PatternThreads survivors;
};

// Takes threads through the steps, each of which it visits at most once.
class PatternMachine::Pass {
  public:
    Pass(const PatternMachine& machine, PatternScratch& scratch, std::vector<BanMatch>& matches)
        : steps_(machine.steps_), sets_(machine.sets_), scratch_(scratch), matches_(matches) {
        scratch_.last_visits.resize(std::max(scratch_.last_visits.size(), steps_.size()));
    }

    void start() {
        ++scratch_.pass_number;
        scratch_.survivors.clear();
        scratch_.forks.clear();
        found_match_ = false;
    }

    // Adds to the survivors each place that the thread reaches by reading the character.
    void follow(PatternThread thread, const PatternInput& input) {
        follow_branch(thread, input);
        while (!scratch_.forks.empty()) {
            thread.step = scratch_.forks.back();
            scratch_.forks.pop_back();
            follow_branch(thread, input);
        }
    }

    void report_if_complete(PatternThread thread) {
        const Step& step = steps_[thread.step];
        if (step.is_complete && visit(step.match_step)) {
            report(steps_[step.match_step], thread.begin);
        }
    }

    // Returns whether any pattern has matched.
    bool drop_matched_patterns(PatternThreads& threads) const {
        if (found_match_) {
            const auto has_matched = [&](PatternThread thread) { return was_visited(steps_[thread.step].match_step); };
            threads.erase(std::remove_if(threads.begin(), threads.end(), has_matched), threads.end());
        }
        return found_match_;
    }

  private:
    void follow_branch(PatternThread thread, const PatternInput& input) {
        for (int index = thread.step; visit(index);) {
            const Step& step = steps_[index];
            if (step.kind == Kind::character || step.kind == Kind::set) {
                if (accepts(step, input)) {
                    scratch_.survivors.push_back({index + 1, thread.begin});
                }
                return;
            }
            if (step.kind == Kind::match) {
                report(step, thread.begin);
                return;
            }
            if (step.kind == Kind::fork) {
                scratch_.forks.push_back(index + step.operand);
            } else if (step.kind != Kind::jump && !holds(step.kind, input)) {
                return;
            }
            index += step.kind == Kind::jump ? step.operand : 1;
        }
    }

    bool accepts(const Step& step, const PatternInput& input) const {
        if (step.kind == Kind::character) {
            return static_cast<char32_t>(step.operand) == input.character;
        }
        return input.character != no_character && sets_[step.operand].contains(input.character, input.gap.after);
    }

    void report(const Step& match, size_t begin) {
        matches_.push_back({match.operand, begin});
        found_match_ = true;
    }

    bool was_visited(int step) const { return scratch_.last_visits[step] == scratch_.pass_number; }
    bool visit(int step) {
        return std::exchange(scratch_.last_visits[step], scratch_.pass_number) != scratch_.pass_number;
    }

    const std::vector<Step>& steps_;
    const std::vector<CharacterSet>& sets_;
    PatternScratch& scratch_;
    std::vector<BanMatch>& matches_;
    bool found_match_ = false;
};

void PatternMachine::add(std::u32string_view pattern, bool whole_word, int ban) {
    PatternSteps steps = compile_pattern(pattern, whole_word, sets_);
    steps.back().operand = ban;
    const int first_step = count(steps_);
    for (const PatternStep& step : steps) {
        steps_.push_back({step, first_step + count(steps) - 1});
    }
    mark_complete_steps(first_step);
    index_start(first_step);
}

// One sweep is enough: a loop can only be left through the fork at its end, so going back opens no other way.
void PatternMachine::mark_complete_steps(int first_step) {
    steps_.back().is_complete = true;
    for (int index = count(steps_) - 2; index >= first_step; --index) {
        Step& step = steps_[index];
        if (step.kind == Kind::fork || step.kind == Kind::jump) {
            step.is_complete =
                steps_[index + step.operand].is_complete || (step.kind == Kind::fork && steps_[index + 1].is_complete);
        }
    }
}

void PatternMachine::index_start(int first_step) {
    std::bitset<bucket_count> buckets;
    std::vector<bool> is_reached(steps_.size() - first_step);
    is_reached[0] = true;
    for (int index = 0; index < count(is_reached) - 1; ++index) {
        const Step& step = steps_[first_step + index];
        if (!is_reached[index]) {
            continue;
        }
        if (step.kind == Kind::character) {
            buckets.set(bucket_of(step.operand));
        } else if (step.kind == Kind::set) {
            buckets |= buckets_of(sets_[step.operand]);
        } else if (step.kind != Kind::jump) {
            is_reached[index + 1] = true;
        }
        if (step.kind == Kind::fork || step.kind == Kind::jump) {
            is_reached[index + step.operand] = true;
        }
    }
    starts_.resize(bucket_count);
    for (size_t bucket = 0; bucket < bucket_count; ++bucket) {
        if (buckets[bucket]) {
            starts_[bucket].push_back(first_step);
        }
    }
}

void PatternMachine::read(PatternThreads& threads, const PatternInput& input, std::vector<BanMatch>& matches) const {
    if (empty()) {
        return;
    }
    thread_local PatternScratch scratch;
    Pass pass(*this, scratch, matches);
    // A match that waited for this character ends before it. The pass is then made again without that pattern, so that
    // the pattern's next match can begin here.
    do {
        pass.start();
        for (const PatternThread thread : threads) {
            pass.follow(thread, input);
        }
    } while (pass.drop_matched_patterns(threads));
    for (const int first_step : starts_[bucket_of(input.character)]) {
        pass.follow({first_step, input.offset}, input);
    }
    threads = scratch.survivors;
    for (const PatternThread thread : threads) {
        pass.report_if_complete(thread);
    }
    pass.drop_matched_patterns(threads);
}

size_t PatternMachine::memory_size() const {
    size_t size = steps_.capacity() * sizeof(Step);
    for (const CharacterSet& set : sets_) {
        size += set.memory_size();
    }
    for (const std::vector<int>& bucket : starts_) {
        size += bucket.capacity() * sizeof(int);
    }
    return size;
}

} // namespace kcpp
