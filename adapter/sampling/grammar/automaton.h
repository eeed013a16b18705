// A deterministic automaton over characters, built only as far as it is used. A state is the set of parser stacks that
// the text so far can have led to. Stacks and sets are interned, so equal ones have one id or address.
#pragma once

#include "adapter/sampling/grammar/grammar_limits.h"
#include "adapter/sampling/grammar/rules.h"

#include <array>
#include <memory>
#include <unordered_map>

namespace kcpp::grammars {

// A plain pointer to one lasts until the next Automaton::collect(), and a shared one as long as the automaton.
struct StackSet : std::enable_shared_from_this<StackSet> {
    // Neighbouring characters that all lead to the same set.
    struct Span {
        uint32_t first;
        bool is_allowed;
        StackSet* next; // null until it is needed
    };

    std::vector<int> stacks; // sorted; each has a character or a token on top
    bool can_end = false;
    std::vector<Span> spans; // empty until they are needed; then they cover every code point
    std::array<uint8_t, 128> ascii_spans{};
};

class Automaton {
  public:
    Automaton(Rules rules, const Budgets& budgets);

    const Rules& rules() const { return rules_; }
    size_t bytes() const;

    // Renews the budget of work. Passing any budget throws std::runtime_error, and leaves the automaton sound.
    void begin_call() { work_ = 0; }
    void spend(int64_t work);
    bool wants_collection() const { return bytes() > collect_above_; }
    // Forgets every transition, and the sets that nobody else holds.
    void collect();

    // Null stands for the empty set, from which nothing can follow.
    StackSet* start();
    StackSet* after_token(StackSet* set, Token token, bool is_text);
    StackSet* either(StackSet* one, StackSet* other);
    StackSet* after_character(StackSet& set, uint32_t character) {
        StackSet::Span& span = span_at(set, character);
        return span.next != nullptr || !span.is_allowed ? span.next : follow(set, span);
    }
    bool allows(StackSet& set, uint32_t character) { return span_at(set, character).is_allowed; }
    bool allows_any(StackSet& set, Range characters);
    // Whether all these characters lead to one set, which is then `next`.
    bool treats_alike(StackSet& set, const Ranges& characters, StackSet*& next);
    std::vector<const TokenSet*> expected_tokens(const StackSet& set) const;

  private:
    static constexpr int empty_stack = -1;
    // A stack is the index of its top frame.
    struct Frame {
        int step;
        int below; // always a lower index
        uint64_t last_visit;
    };

    StackSet::Span& span_at(StackSet& set, uint32_t character) {
        if (set.spans.empty()) {
            find_spans(set);
        }
        return character < set.ascii_spans.size() ? set.spans[set.ascii_spans[character]] : search(set, character);
    }
    static StackSet::Span& search(StackSet& set, uint32_t character);
    void find_spans(StackSet& set);
    StackSet* follow(const StackSet& set, StackSet::Span& span);
    std::vector<int> expected(const StackSet& set, Step::Kind kind) const;

    Step top(int stack) const { return rules_.steps[frames_[stack].step]; }
    int push(int step, int below);
    int past_top(int stack) { return push(frames_[stack].step + 1, frames_[stack].below); }
    // Enters and leaves rules until each stack has a character or a token on top.
    StackSet* settle(std::vector<int> unsettled);
    StackSet* intern(std::vector<int> stacks, bool can_end);
    void keep(std::shared_ptr<StackSet> set);
    // Returns each frame's new index.
    std::vector<int> keep_only_frames_of(const std::vector<std::shared_ptr<StackSet>>& sets);

    Rules rules_;
    Budgets budgets_;
    std::vector<Frame> frames_;
    std::unordered_map<uint64_t, int> frame_indexes_;
    std::unordered_multimap<uint64_t, std::shared_ptr<StackSet>> sets_; // by hash
    size_t set_bytes_ = 0;
    size_t collect_above_;
    uint64_t visit_ = 0;
    int64_t work_ = 0;
};

} // namespace kcpp::grammars
