#include "adapter/sampling/grammar/pattern_rule.h"

#include <algorithm>

namespace kcpp::grammars {
namespace {

using Kind = Pattern::Kind;

int64_t capped(int64_t length) {
    return std::min(length, Counts::unbounded);
}

Counts lengths_of(const Pattern& pattern) {
    if (pattern.kind == Kind::character) {
        return {1, 1};
    }
    Counts total{pattern.kind == Kind::choice ? Counts::unbounded : 0, 0};
    for (const Pattern& part : pattern.parts) {
        const auto [least, most] = lengths_of(part);
        if (pattern.kind == Kind::choice) {
            total = {std::min(total.least, least), std::max(total.most, most)};
        } else if (pattern.kind == Kind::sequence) {
            total = {capped(total.least + least), capped(total.most + most)};
        } else {
            total = {capped(least * pattern.times.least), capped(most * pattern.times.most)};
        }
    }
    return total;
}

// Possible when the length varies in just one place, by repeating a single character.
bool fit_to_lengths(Pattern& sequence, Counts lengths) {
    Pattern* elastic = nullptr;
    int64_t fixed = 0;
    for (Pattern& part : sequence.parts) {
        const auto [least, most] = lengths_of(part);
        if (least == most) {
            fixed += least;
        } else if (elastic == nullptr && part.kind == Kind::repetition &&
                   Counts{1, 1}.covers(lengths_of(part.parts[0]))) {
            elastic = &part;
        } else {
            return false;
        }
    }
    if (elastic == nullptr) {
        return false;
    }
    Counts& times = elastic->times;
    times.least = std::max(times.least, lengths.least - fixed);
    times.most = lengths.most == Counts::unbounded ? times.most : std::min(times.most, lengths.most - fixed);
    return times.least <= times.most;
}

std::string hexadecimal(uint32_t value, int digits) {
    std::string text(digits, '0');
    for (auto digit = text.rbegin(); digit != text.rend(); ++digit, value /= 16) {
        *digit = "0123456789abcdef"[value % 16];
    }
    return text;
}

std::string character_rule(const Ranges& characters, RuleWriter& writer) {
    static const Ranges needing_escapes{{0, 0x1F}, {'"', '"'}, {'\\', '\\'}, {0x7F, 0x7F}};
    std::string plain;
    for (const Range& range : without(characters, needing_escapes)) {
        plain += "\\U" + hexadecimal(range.first, 8) + "-\\U" + hexadecimal(range.last, 8);
    }
    static constexpr std::pair<char, const char*> short_escapes[] = {
        {'"', "\""}, {'\\', "\\\\"}, {'\b', "b"}, {'\f', "f"}, {'\n', "n"}, {'\r', "r"}, {'\t', "t"}};
    std::string letters;
    for (const auto& [character, letter] : short_escapes) {
        letters += contains(characters, character) ? letter : "";
    }
    std::vector<std::string> spellings;
    if (!plain.empty()) {
        spellings.push_back("[" + plain + "]");
    }
    if (!letters.empty()) {
        spellings.push_back(R"("\\" [)" + letters + "]");
    }
    // Other control characters are offered only where nothing else would do.
    if (spellings.empty()) {
        spellings.push_back(R"("\\u)" + hexadecimal(characters.front().first, 4) + "\"");
    }
    return writer.any_of(spellings);
}

std::string rule_for(const Pattern& pattern, RuleWriter& writer) {
    if (pattern.kind == Kind::character) {
        return character_rule(pattern.characters, writer);
    }
    std::vector<std::string> parts;
    std::string in_order;
    for (const Pattern& part : pattern.parts) {
        parts.push_back(rule_for(part, writer));
        in_order += parts.back() + " ";
    }
    if (pattern.kind == Kind::choice) {
        return writer.any_of(parts);
    }
    return pattern.kind == Kind::sequence ? writer.add(in_order) : writer.repeat(in_order, pattern.times);
}

} // namespace

std::string pattern_rule(Pattern pattern, Counts lengths, RuleWriter& writer) {
    for (Pattern& sequence : pattern.parts) {
        if (!lengths.covers(lengths_of(sequence)) && !fit_to_lengths(sequence, lengths)) {
            throw Unsupported("it cannot be combined with minLength and maxLength; put the lengths in the pattern");
        }
    }
    return rule_for(pattern, writer);
}

} // namespace kcpp::grammars
