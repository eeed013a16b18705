#include "adapter/sampling/grammar/pattern.h"

#include "adapter/sampling/grammar/grammar_limits.h"

#include <algorithm>
#include <optional>

namespace kcpp::grammars {
namespace {

using Kind = Pattern::Kind;

Pattern one_of(Ranges characters) {
    return {Kind::character, std::move(characters), {}, {}};
}

Pattern repeated(Pattern part, Counts times) {
    Pattern repetition{Kind::repetition, {}, {}, times};
    repetition.parts.push_back(std::move(part));
    return repetition;
}

std::optional<Ranges> named_class(uint32_t letter) {
    switch (letter) {
    case 'd':
        return Ranges{{'0', '9'}};
    case 'w':
        return Ranges{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    case 's':
        return Ranges{{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
                      {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    case 'D':
    case 'W':
    case 'S':
        return without(all_characters(), named_class(letter - 'A' + 'a').value_or(Ranges{}));
    default:
        return std::nullopt;
    }
}

bool is_single(const Ranges& characters) {
    return characters.size() == 1 && characters.front().first == characters.front().last;
}

class PatternParser {
  public:
    explicit PatternParser(std::string_view pattern) {
        Utf8Reader reader;
        for (const char byte : pattern) {
            if (reader.read(byte) && !reader.is_inside_character()) {
                text_.push_back(reader.character());
            }
        }
    }

    Pattern parse() {
        Pattern pattern = choice(0);
        if (!is_done()) {
            fail(offset_, "this ) closes nothing");
        }
        return pattern;
    }

  private:
    [[noreturn]] static void fail(size_t offset, const std::string& message) {
        throw Unsupported("character " + std::to_string(offset + 1) + ": " + message);
    }

    bool is_done() const { return offset_ == text_.size(); }
    bool sees(std::u32string_view text) const { return text_.compare(offset_, text.size(), text) == 0; }
    bool take(std::u32string_view text) {
        const bool is_there = sees(text);
        offset_ += is_there ? text.size() : 0;
        return is_there;
    }
    bool sees_end_of_sequence() const { return is_done() || sees(U"|") || sees(U")"); }
    uint32_t next() {
        if (is_done()) {
            fail(offset_, "the pattern ends too early");
        }
        return text_[offset_++];
    }

    Pattern choice(int depth) {
        Pattern choice{Kind::choice, {}, {}, {}};
        do {
            choice.parts.push_back(sequence(depth));
        } while (take(U"|"));
        return choice;
    }

    Pattern sequence(int depth) {
        Pattern sequence{Kind::sequence, {}, {}, {}};
        if (depth == 0 && !take(U"^")) {
            sequence.parts.push_back(repeated(one_of(all_characters()), {}));
        }
        while (!sees_end_of_sequence()) {
            if (depth == 0 && take(U"$")) {
                if (sees_end_of_sequence()) {
                    return sequence;
                }
                --offset_;
            }
            sequence.parts.push_back(atom(depth));
            if (const std::optional<Counts> times = quantifier()) {
                sequence.parts.back() = repeated(std::move(sequence.parts.back()), *times);
                take(U"?"); // a lazy quantifier matches the same strings
            }
        }
        if (depth == 0) {
            sequence.parts.push_back(repeated(one_of(all_characters()), {}));
        }
        return sequence;
    }

    Pattern atom(int depth) {
        const size_t start = offset_;
        if (quantifier()) {
            fail(start, "there is nothing to repeat");
        }
        if (sees(U"^") || sees(U"$")) {
            fail(start, "an anchor is supported only at the start or end of the pattern or of its alternatives");
        }
        if (take(U"(")) {
            return group(start, depth + 1);
        }
        if (take(U".")) {
            return one_of(without(all_characters(), {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
        }
        Ranges characters = take(U"[") ? character_class() : character();
        characters = without(characters, {{0xD800, 0xDFFF}});
        if (characters.empty()) {
            fail(start, "this matches no character");
        }
        return one_of(std::move(characters));
    }

    Pattern group(size_t start, int depth) {
        if (depth > max_group_depth) {
            fail(start, "groups are nested more than " + std::to_string(max_group_depth) + " deep");
        }
        if (!sees(U"?<=") && !sees(U"?<!") && (take(U"?<") || take(U"?P<"))) {
            while (next() != '>') {
            }
        } else if (!take(U"?:") && sees(U"?")) {
            fail(start, "lookahead, lookbehind and flags are not supported");
        }
        Pattern inside = choice(depth);
        if (!take(U")")) {
            fail(start, "this ( is never closed");
        }
        return inside;
    }

    // A brace that starts no counts is an ordinary character.
    std::optional<Counts> quantifier() {
        const size_t start = offset_;
        if (take(U"*") || take(U"+") || take(U"?")) {
            return Counts{text_[start] == '+' ? 1 : 0, text_[start] == '?' ? 1 : Counts::unbounded};
        }
        if (take(U"{")) {
            const std::optional<int64_t> least = number();
            const std::optional<int64_t> most = take(U",") ? number() : least;
            if ((least || most) && take(U"}")) {
                const Counts times{least.value_or(0), most.value_or(Counts::unbounded)};
                if (times.least > times.most) {
                    fail(start, "the counts are in the wrong order");
                }
                return times;
            }
        }
        offset_ = start;
        return std::nullopt;
    }

    std::optional<int64_t> number() {
        std::optional<int64_t> value;
        while (!is_done() && text_[offset_] >= '0' && text_[offset_] <= '9') {
            value = std::min(value.value_or(0) * 10 + (next() - '0'), Counts::unbounded - 1);
        }
        return value;
    }

    Ranges character_class() {
        const bool is_inverted = take(U"^");
        Ranges members;
        while (!take(U"]")) {
            const size_t start = offset_;
            if (sees(U"[:")) {
                fail(start, "POSIX classes are not supported");
            }
            Ranges member = character();
            if (is_single(member) && !sees(U"-]") && take(U"-")) {
                const Ranges last = character();
                if (!is_single(last) || last.front().first < member.front().first) {
                    fail(start, "this is not a range");
                }
                member.front().last = last.front().first;
            }
            members.insert(members.end(), member.begin(), member.end());
        }
        return is_inverted ? without(all_characters(), merged(members)) : merged(members);
    }

    Ranges character() {
        const size_t start = offset_;
        uint32_t value = next();
        if (value == '\\') {
            value = next();
            if (const std::optional<Ranges> characters = named_class(value)) {
                return *characters;
            }
            value = escaped(start, value);
        }
        return {{value, value}};
    }

    uint32_t escaped(size_t start, uint32_t letter) {
        if (const size_t index = std::u32string_view(U"tnvfr").find(letter); index != std::u32string_view::npos) {
            return '\t' + static_cast<uint32_t>(index);
        }
        if (letter == 'x' || letter == 'u') {
            const uint32_t value = hexadecimal(start, letter == 'x' ? 2 : 4);
            if (value < 0xD800 || value > 0xDBFF || !take(U"\\u")) {
                return value;
            }
            const uint32_t low_half = hexadecimal(start, 4);
            if (low_half < 0xDC00 || low_half > 0xDFFF) {
                fail(start, "this is half of a surrogate pair");
            }
            return 0x10000 + ((value - 0xD800) << 10U) + (low_half - 0xDC00);
        }
        if (contains({{'0', '9'}, {'A', 'Z'}, {'a', 'z'}}, letter)) {
            fail(start, std::string("\\") + static_cast<char>(letter) + " is not supported");
        }
        return letter;
    }

    uint32_t hexadecimal(size_t start, int digits) {
        uint32_t value = 0;
        for (int index = 0; index < digits; ++index) {
            const size_t digit = std::u32string_view(U"0123456789abcdefABCDEF").find(next());
            if (digit == std::u32string_view::npos) {
                fail(start, "this escape needs " + std::to_string(digits) + " hexadecimal digits");
            }
            value = value * 16 + static_cast<uint32_t>(digit < 16 ? digit : digit - 6);
        }
        return value;
    }

    std::u32string text_;
    size_t offset_ = 0;
};

} // namespace

Pattern parse_pattern(std::string_view pattern) {
    if (pattern.size() > max_pattern_bytes) {
        throw Unsupported("it is longer than " + std::to_string(max_pattern_bytes) + " bytes");
    }
    return PatternParser(pattern).parse();
}

} // namespace kcpp::grammars
