#include "adapter/sampling/grammar/automaton.h"

namespace kcpp::grammars {
namespace {

constexpr size_t hash_entry_bytes = 40;
constexpr int64_t work_of_a_frame = 12;
constexpr int64_t work_of_a_set = 64;
constexpr int64_t work_of_a_range = 8;

uint64_t frame_key(int step, int below) {
    return (static_cast<uint64_t>(below + 1) << 32U) | static_cast<uint32_t>(step);
}

uint64_t hash_of(const std::vector<int>& stacks) {
    uint64_t hash = 0;
    for (const int stack : stacks) {
        hash = (hash + static_cast<uint64_t>(stack) + 1) * 0x9E3779B97F4A7C15U;
    }
    return hash;
}

void sort_uniquely(std::vector<int>& values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

[[noreturn]] void fail_as_ambiguous(const std::string& symptom) {
    throw std::runtime_error("the grammar is too ambiguous: " + symptom);
}

} // namespace

Automaton::Automaton(Rules rules, const Budgets& budgets)
    : rules_(std::move(rules)), budgets_(budgets), collect_above_(budgets.automaton_bytes) {}

size_t Automaton::bytes() const {
    return set_bytes_ + frames_.size() * (sizeof(Frame) + hash_entry_bytes);
}

void Automaton::spend(int64_t work) {
    work_ += work;
    if (work_ > budgets_.work) {
        fail_as_ambiguous("finding what may come next takes too long");
    }
}

StackSet* Automaton::start() {
    std::vector<int> stacks;
    for (const int step : rules_.alternatives[rules_.root]) {
        stacks.push_back(push(step, empty_stack));
    }
    return settle(std::move(stacks));
}

StackSet* Automaton::after_token(StackSet* set, Token token, bool is_text) {
    if (set == nullptr || rules_.token_sets.empty()) {
        return nullptr;
    }
    spend(count(set->stacks));
    std::vector<int> stacks;
    for (const int stack : set->stacks) {
        if (top(stack).kind == Step::Kind::token && rules_.token_sets[top(stack).index].admits(token, is_text)) {
            stacks.push_back(past_top(stack));
        }
    }
    return settle(std::move(stacks));
}

StackSet* Automaton::either(StackSet* one, StackSet* other) {
    if (one == nullptr || other == nullptr) {
        return one == nullptr ? other : one;
    }
    std::vector<int> stacks = one->stacks;
    stacks.insert(stacks.end(), other->stacks.begin(), other->stacks.end());
    return intern(std::move(stacks), one->can_end || other->can_end);
}

bool Automaton::allows_any(StackSet& set, Range characters) {
    const StackSet::Span* first = &span_at(set, characters.first);
    const StackSet::Span* last = &span_at(set, characters.last);
    return std::any_of(first, last + 1, [](const StackSet::Span& span) { return span.is_allowed; });
}

bool Automaton::treats_alike(StackSet& set, const Ranges& characters, StackSet*& next) {
    next = after_character(set, characters.front().first);
    for (const Range& range : characters) {
        const StackSet::Span* last = &span_at(set, range.last);
        for (const StackSet::Span* span = &span_at(set, range.first); span <= last; ++span) {
            if (span->is_allowed != (next != nullptr) || after_character(set, span->first) != next) {
                return false;
            }
        }
    }
    return true;
}

std::vector<const TokenSet*> Automaton::expected_tokens(const StackSet& set) const {
    std::vector<const TokenSet*> token_sets;
    for (const int index : expected(set, Step::Kind::token)) {
        token_sets.push_back(&rules_.token_sets[index]);
    }
    return token_sets;
}

std::vector<int> Automaton::expected(const StackSet& set, Step::Kind kind) const {
    std::vector<int> indexes;
    for (const int stack : set.stacks) {
        if (top(stack).kind == kind) {
            indexes.push_back(top(stack).index);
        }
    }
    sort_uniquely(indexes);
    return indexes;
}

StackSet::Span& Automaton::search(StackSet& set, uint32_t character) {
    const auto starts_by = [&](const StackSet::Span& span) { return span.first <= character; };
    return *std::prev(std::partition_point(set.spans.begin(), set.spans.end(), starts_by));
}

void Automaton::find_spans(StackSet& set) {
    // At each of these characters, so many more or fewer ranges are open.
    std::vector<std::pair<uint32_t, int>> changes{{0, 0}};
    for (const int index : expected(set, Step::Kind::character)) {
        spend(work_of_a_range * count(rules_.character_sets[index]));
        for (const Range& range : rules_.character_sets[index]) {
            changes.emplace_back(range.first, 1);
            changes.emplace_back(range.last + 1, -1);
        }
    }
    std::sort(changes.begin(), changes.end());
    std::vector<StackSet::Span> spans;
    int open = 0;
    for (const auto& [character, change] : changes) {
        if (spans.empty() || spans.back().first != character) {
            spans.push_back({character, false, nullptr});
        }
        open += change;
        spans.back().is_allowed = open > 0;
    }
    size_t span = 0;
    for (uint32_t character = 0; character < set.ascii_spans.size(); ++character) {
        span += span + 1 < spans.size() && spans[span + 1].first == character ? 1 : 0;
        set.ascii_spans[character] = static_cast<uint8_t>(span);
    }
    set_bytes_ += spans.capacity() * sizeof(StackSet::Span);
    set.spans = std::move(spans);
}

StackSet* Automaton::follow(const StackSet& set, StackSet::Span& span) {
    spend(count(set.stacks));
    std::vector<int> stacks;
    for (const int stack : set.stacks) {
        if (top(stack).kind == Step::Kind::character && contains(rules_.character_sets[top(stack).index], span.first)) {
            stacks.push_back(past_top(stack));
        }
    }
    span.next = settle(std::move(stacks));
    return span.next;
}

int Automaton::push(int step, int below) {
    spend(work_of_a_frame);
    // A finished alternative leaves no frame, so that a loop comes back to the very same stack.
    if (rules_.steps[step].kind == Step::Kind::end) {
        return below;
    }
    const uint64_t key = frame_key(step, below);
    if (const auto found = frame_indexes_.find(key); found != frame_indexes_.end()) {
        return found->second;
    }
    frames_.push_back({step, below, 0});
    return frame_indexes_[key] = count(frames_) - 1;
}

StackSet* Automaton::settle(std::vector<int> unsettled) {
    ++visit_;
    std::vector<int> stacks;
    bool can_end = false;
    while (!unsettled.empty()) {
        const int stack = unsettled.back();
        unsettled.pop_back();
        can_end = can_end || stack == empty_stack;
        if (stack == empty_stack || std::exchange(frames_[stack].last_visit, visit_) == visit_) {
            continue;
        }
        if (top(stack).kind != Step::Kind::rule) {
            stacks.push_back(stack);
            continue;
        }
        const int rest = past_top(stack);
        for (const int step : rules_.alternatives[top(stack).index]) {
            unsettled.push_back(push(step, rest));
        }
    }
    return stacks.empty() && !can_end ? nullptr : intern(std::move(stacks), can_end);
}

StackSet* Automaton::intern(std::vector<int> stacks, bool can_end) {
    spend(work_of_a_set + int64_t{4} * count(stacks));
    sort_uniquely(stacks);
    if (count(stacks) > budgets_.stacks) {
        fail_as_ambiguous("the text can go on in more than " + std::to_string(budgets_.stacks) + " ways at once");
    }
    for (auto [entry, end] = sets_.equal_range(hash_of(stacks)); entry != end; ++entry) {
        if (entry->second->can_end == can_end && entry->second->stacks == stacks) {
            return entry->second.get();
        }
    }
    const auto set = std::make_shared<StackSet>();
    set->stacks = std::move(stacks);
    set->can_end = can_end;
    keep(set);
    return set.get();
}

void Automaton::keep(std::shared_ptr<StackSet> set) {
    set_bytes_ += sizeof(StackSet) + 2 * hash_entry_bytes + set->stacks.capacity() * sizeof(int);
    const uint64_t hash = hash_of(set->stacks);
    sets_.emplace(hash, std::move(set));
}

void Automaton::collect() {
    // Other threads can only copy or drop a pointer that they hold, so a count of one stays one.
    std::vector<std::shared_ptr<StackSet>> held;
    for (const auto& [hash, set] : sets_) {
        if (set.use_count() > 1) {
            held.push_back(set);
        }
    }
    sets_.clear();
    set_bytes_ = 0;
    const std::vector<int> new_indexes = keep_only_frames_of(held);
    for (std::shared_ptr<StackSet>& set : held) {
        set->spans = std::vector<StackSet::Span>();
        for (int& stack : set->stacks) {
            stack = new_indexes[stack];
        }
        keep(std::move(set));
    }
    collect_above_ = bytes() + budgets_.automaton_bytes;
    if (bytes() > budgets_.held_bytes) {
        fail_as_ambiguous("following it takes too much memory");
    }
}

std::vector<int> Automaton::keep_only_frames_of(const std::vector<std::shared_ptr<StackSet>>& sets) {
    ++visit_;
    for (const auto& set : sets) {
        for (int stack : set->stacks) {
            for (; stack != empty_stack && frames_[stack].last_visit != visit_; stack = frames_[stack].below) {
                frames_[stack].last_visit = visit_;
            }
        }
    }
    // The order stays, and so each set stays sorted.
    std::vector<int> new_indexes(frames_.size());
    std::vector<Frame> kept;
    std::unordered_map<uint64_t, int> kept_indexes;
    for (int index = 0; index < count(frames_); ++index) {
        Frame frame = frames_[index];
        if (frame.last_visit == visit_) {
            frame.below = frame.below == empty_stack ? empty_stack : new_indexes[frame.below];
            new_indexes[index] = kept_indexes[frame_key(frame.step, frame.below)] = count(kept);
            kept.push_back(frame);
        }
    }
    frames_ = std::move(kept);
    frame_indexes_ = std::move(kept_indexes);
    return new_indexes;
}

} // namespace kcpp::grammars
