#include "adapter/text/pattern_compiler.h"

#include "adapter/basics.h"
#include "adapter/text/pattern_reader.h"

namespace kcpp {
namespace {

using Kind = PatternStep::Kind;

// Distances are relative, so a fragment can be copied to any place.
struct Fragment {
    PatternSteps steps;
    bool may_be_empty = true;

    void append(const Fragment& more) {
        steps.insert(steps.end(), more.steps.begin(), more.steps.end());
        may_be_empty = may_be_empty && more.may_be_empty;
    }
};

Fragment any_of(const std::vector<Fragment>& options) {
    int length = -2;
    for (const Fragment& option : options) {
        length += count(option.steps) + 2;
    }
    Fragment result;
    bool may_be_empty = options.back().may_be_empty;
    for (auto option = options.begin(); option + 1 != options.end(); ++option) {
        result.steps.push_back({Kind::fork, count(option->steps) + 2});
        result.append(*option);
        result.steps.push_back({Kind::jump, length - count(result.steps)});
        may_be_empty = may_be_empty || option->may_be_empty;
    }
    result.append(options.back());
    result.may_be_empty = may_be_empty;
    return result;
}

int repeated_length(int length, Repetition repetition) {
    if (!repetition.most) {
        return repetition.least == 0 ? length + 2 : repetition.least * length + 1;
    }
    return *repetition.most == 0 ? length + 1 : *repetition.most * (length + 1) - repetition.least;
}

Fragment repeated(const Fragment& body, Repetition repetition) {
    const int length = repeated_length(count(body.steps), repetition);
    Fragment result;
    for (int copy = 0; copy < repetition.least && !body.steps.empty(); ++copy) {
        result.append(body);
    }
    // What is repeated 0 times stays behind a jump, so that the limit on steps also bounds the work of compiling.
    const int loop_length = repetition.most ? 0 : 1;
    while (count(result.steps) + loop_length < length) {
        result.steps.push_back({repetition.most == 0 ? Kind::jump : Kind::fork, length - count(result.steps)});
        result.append(body);
    }
    if (!repetition.most) {
        result.steps.push_back({Kind::fork, -count(body.steps)});
    }
    result.may_be_empty = body.may_be_empty || repetition.least == 0;
    return result;
}

// Recursive descent, no deeper than max_pattern_nesting.
class Compiler {
  public:
    Compiler(std::u32string_view pattern, std::vector<CharacterSet>& sets) : reader_(pattern), sets_(sets) {}

    Fragment alternatives(int depth) {
        std::vector<Fragment> options;
        do {
            const size_t start = reader_.position();
            spend(options.empty() ? 0 : 2, start);
            options.push_back(sequence(depth));
            if (depth == 0 && reader_.sees(U")")) {
                throw PatternError("this ) closes nothing", reader_.position());
            }
            if (depth == 0 && options.back().may_be_empty) {
                throw PatternError("the pattern can match the empty text", start);
            }
        } while (reader_.accept(U"|"));
        return any_of(options);
    }

  private:
    Fragment sequence(int depth) {
        Fragment result;
        while (!reader_.at_end() && !reader_.sees(U"|") && !reader_.sees(U")")) {
            const size_t start = reader_.position();
            if (reader_.accept_repetition()) {
                throw PatternError("there is nothing to repeat", start);
            }
            if (const std::optional<Kind> condition = accept_condition()) {
                spend(1, start);
                result.steps.push_back({*condition});
            } else if (!reader_.accept_flags()) {
                result.append(with_repetition(group_or_character(depth)));
            }
        }
        return result;
    }

    std::optional<Kind> accept_condition() {
        constexpr std::pair<std::u32string_view, Kind> conditions[] = {{U"^", Kind::line_start},
                                                                       {U"$", Kind::line_end},
                                                                       {U"\\b", Kind::word_boundary},
                                                                       {U"\\B", Kind::no_word_boundary}};
        for (const auto& [spelling, kind] : conditions) {
            if (reader_.accept(spelling)) {
                return kind;
            }
        }
        return std::nullopt;
    }

    Fragment group_or_character(int depth) {
        const size_t start = reader_.position();
        if (!reader_.accept_group_opening()) {
            Fragment result = one_character(reader_.read_character());
            spend(count(result.steps), start);
            return result;
        }
        if (depth == max_pattern_nesting) {
            throw PatternError("groups are nested more than " + std::to_string(max_pattern_nesting) + " deep", start);
        }
        Fragment result = alternatives(depth + 1);
        if (!reader_.accept(U")")) {
            throw PatternError("this ( is never closed", start);
        }
        return result;
    }

    Fragment one_character(CharacterChoice choice) {
        std::vector<Fragment> options;
        if (choice.set) {
            options.push_back({{{Kind::set, count(sets_)}}, false});
            sets_.push_back(std::move(*choice.set));
        }
        for (const Folded& spelling : choice.spellings) {
            options.push_back({{}, false});
            for (const char32_t character : spelling) {
                options.back().steps.push_back({Kind::character, static_cast<int>(character)});
            }
        }
        return any_of(options);
    }

    Fragment with_repetition(Fragment body) {
        const size_t start = reader_.position();
        const std::optional<Repetition> repetition = reader_.accept_repetition();
        if (!repetition) {
            return body;
        }
        spend(repeated_length(count(body.steps), *repetition) - count(body.steps), start);
        return repeated(body, *repetition);
    }

    void spend(int steps, size_t position) {
        spent_ += steps;
        if (spent_ > max_pattern_steps) {
            throw PatternError("the pattern grows beyond " + std::to_string(max_pattern_steps) + " steps", position);
        }
    }

    PatternReader reader_;
    std::vector<CharacterSet>& sets_;
    int spent_ = 0;
};

} // namespace

PatternSteps compile_pattern(std::u32string_view pattern, bool whole_word, std::vector<CharacterSet>& sets) {
    PatternSteps steps = Compiler(pattern, sets).alternatives(0).steps;
    if (whole_word) {
        steps.insert(steps.begin(), {Kind::word_start});
        steps.push_back({Kind::word_end});
    }
    steps.push_back({Kind::match});
    return steps;
}

} // namespace kcpp
