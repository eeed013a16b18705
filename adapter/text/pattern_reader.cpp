#include "adapter/text/pattern_reader.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr size_t not_found = std::u32string_view::npos;

bool is_ascii_digit(char32_t character) {
    return character >= '0' && character <= '9';
}

size_t hexadecimal_value(char32_t character) {
    return character < ascii_end ? std::u32string_view(U"0123456789abcdef").find(*fold(character).begin()) : not_found;
}

} // namespace

// One character, or else a shorthand such as \d or \W.
struct PatternReader::Member {
    char32_t character = no_character;
    Traits having = 0;
    Traits lacking = 0;

    bool is_shorthand() const { return character == no_character; }
};

bool PatternReader::accept(std::u32string_view text) {
    const bool found = sees(text);
    position_ += found ? text.size() : 0;
    return found;
}

bool PatternReader::accept_flags() {
    return accept_flags_until(U")");
}

bool PatternReader::accept_flags_until(std::u32string_view end) {
    const size_t start = position_;
    if (accept(U"(?")) {
        position_ = std::min(pattern_.find_first_not_of(U"imu", position_), pattern_.size());
        if (accept(end)) {
            return true;
        }
    }
    position_ = start;
    return false;
}

bool PatternReader::accept_group_opening() {
    const size_t start = position_;
    if (sees(U"(?=") || sees(U"(?!") || sees(U"(?<=") || sees(U"(?<!")) {
        throw PatternError("look-around is not supported", start);
    }
    if (sees(U"(?P=")) {
        throw PatternError("back-references are not supported", start);
    }
    if (accept_flags_until(U":")) {
        return true;
    }
    if (accept(U"(?<") || accept(U"(?P<")) {
        while (is_word(traits_of(peek()))) {
            ++position_;
        }
        if (!accept(U">")) {
            throw PatternError("a group's name must end with >", position_);
        }
        return true;
    }
    if (sees(U"(?")) {
        throw PatternError("this kind of group or flag is not supported", start);
    }
    return accept(U"(");
}

std::optional<Repetition> PatternReader::accept_repetition() {
    std::optional<Repetition> repetition;
    if (accept(U"*")) {
        repetition = {0, std::nullopt};
    } else if (accept(U"+")) {
        repetition = {1, std::nullopt};
    } else if (accept(U"?")) {
        repetition = {0, 1};
    } else {
        repetition = accept_counts();
    }
    if (repetition) {
        // A match counts as soon as it is complete, so the lazy forms mean the same as the greedy ones.
        accept(U"?");
    }
    return repetition;
}

// A brace that opens no count is a literal.
std::optional<Repetition> PatternReader::accept_counts() {
    const size_t start = position_;
    if (!accept(U"{")) {
        return std::nullopt;
    }
    const std::optional<int> least = accept_number();
    const std::optional<int> most = accept(U",") ? accept_number() : least;
    if ((!least && !most) || !accept(U"}")) {
        position_ = start;
        return std::nullopt;
    }
    if (std::max(least, most) > max_pattern_repetition) {
        throw PatternError("a count is above " + std::to_string(max_pattern_repetition), start);
    }
    if (most && least > most) {
        throw PatternError("the counts are in the wrong order", start);
    }
    return Repetition{least.value_or(0), most};
}

std::optional<int> PatternReader::accept_number() {
    std::optional<int> number;
    for (; is_ascii_digit(peek()); ++position_) {
        number = std::min(number.value_or(0) * 10 + static_cast<int>(peek() - '0'), max_pattern_repetition + 1);
    }
    return number;
}

CharacterChoice PatternReader::read_character() {
    if (sees(U"[")) {
        return read_class();
    }
    if (accept(U".")) {
        return {CharacterSet({{'\n', '\n'}}, 0, 0, /*is_negated=*/true), {}};
    }
    const Member member = read_member();
    if (member.is_shorthand()) {
        return {CharacterSet({}, member.having, member.lacking, /*is_negated=*/false), {}};
    }
    return {std::nullopt, {fold(member.character)}};
}

CharacterChoice PatternReader::read_class() {
    const size_t start = position_++;
    const bool is_negated = accept(U"^");
    std::vector<CharacterSet::Range> ranges;
    std::vector<Folded> spellings;
    Member shorthands;
    // The first member may be "]".
    do {
        const size_t member_position = position_;
        if (at_end()) {
            throw PatternError("this [ is never closed", start);
        }
        if (sees(U"[:")) {
            throw PatternError("named classes are not supported", member_position);
        }
        const Member member = read_member();
        if (member.is_shorthand()) {
            shorthands.having |= member.having;
            shorthands.lacking |= member.lacking;
        } else if (!sees(U"-]") && accept(U"-") && !at_end()) {
            const Member last = read_member();
            if (last.is_shorthand() || last.character < member.character) {
                throw PatternError("a range must go from one character up to another", member_position);
            }
            ranges.push_back({member.character, last.character});
        } else if (const Folded folded = fold(member.character); folded.length == 1) {
            ranges.push_back({*folded.begin(), *folded.begin()});
        } else if (!is_negated) {
            spellings.push_back(folded);
        }
    } while (!accept(U"]"));
    return {CharacterSet(std::move(ranges), shorthands.having, shorthands.lacking, is_negated), std::move(spellings)};
}

PatternReader::Member PatternReader::read_member() {
    return sees(U"\\") ? read_escape() : Member{pattern_[position_++]};
}

PatternReader::Member PatternReader::read_escape() {
    const size_t start = position_++;
    if (at_end()) {
        throw PatternError("nothing follows the backslash", start);
    }
    const char32_t letter = pattern_[position_++];
    const auto index_in = [&](std::u32string_view letters) { return letters.find(letter); };
    constexpr Traits shorthand_traits[] = {trait::digit, trait::word, trait::space};
    if (const size_t index = index_in(U"dws"); index != not_found) {
        return {no_character, shorthand_traits[index], 0};
    }
    if (const size_t index = index_in(U"DWS"); index != not_found) {
        return {no_character, 0, shorthand_traits[index]};
    }
    if (const size_t index = index_in(U"nrtfv"); index != not_found) {
        return {U"\n\r\t\f\v"[index]};
    }
    if (const size_t index = index_in(U"xuU"); index != not_found) {
        constexpr size_t digits[] = {2, 4, 8};
        return {read_hexadecimal(digits[index], start)};
    }
    if (index_in(U"123456789kg") != not_found) {
        throw PatternError("back-references are not supported", start);
    }
    if (letter < ascii_end && letter != '_' && is_word(traits_of(letter))) {
        throw PatternError(std::string("the escape \\") + static_cast<char>(letter) + " is not supported", start);
    }
    return {letter};
}

// Exactly that many digits, or any number of them in braces.
char32_t PatternReader::read_hexadecimal(size_t digits, size_t escape_position) {
    const bool is_braced = accept(U"{");
    size_t value = 0;
    size_t found = 0;
    for (; (is_braced || found < digits) && hexadecimal_value(peek()) != not_found; ++found, ++position_) {
        value = std::min<size_t>(value * 16 + hexadecimal_value(peek()), no_character);
    }
    const bool is_complete = is_braced ? found > 0 && accept(U"}") : found == digits;
    if (!is_complete || value > last_character || (value >= 0xD800 && value <= 0xDFFF)) {
        throw PatternError("this escape names no character", escape_position);
    }
    return static_cast<char32_t>(value);
}

} // namespace kcpp
