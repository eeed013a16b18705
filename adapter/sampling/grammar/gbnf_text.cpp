#include "adapter/sampling/grammar/gbnf_text.h"

#include "adapter/sampling/grammar/characters.h"
#include "adapter/sampling/grammar/grammar_limits.h"

#include <optional>

namespace kcpp::grammars {
namespace {

constexpr size_t max_token_name_bytes = 256;

bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

} // namespace

GbnfText::GbnfText(std::string_view source, const Vocabulary& vocabulary) : source_(source), vocabulary_(vocabulary) {
    if (const size_t length = well_formed_length(source); length < source.size()) {
        fail(length, "this is not UTF-8");
    }
    if (const size_t offset = source.find('\0'); offset != std::string_view::npos) {
        fail(offset, "write a null character as \\x00");
    }
    for (size_t offset = 0; offset < source.size();) {
        offset = scan_item(offset);
    }
    if (!open_groups_.empty()) {
        fail(open_groups_.back(), "this ( is never closed");
    }
    text_ += source.substr(copied_);
}

void GbnfText::fail_at(size_t offset_in_text, const std::string& message) const {
    const auto [in_text, in_source] = *std::prev(source_offsets_.upper_bound(offset_in_text));
    fail(in_source + (offset_in_text - in_text), message);
}

void GbnfText::fail_in_rule(const std::string& name, const std::string& message) const {
    const auto definition = definitions_.find(name);
    fail(definition != definitions_.end() ? definition->second : first_uses_.at(name),
         "the rule \"" + name + "\" " + message);
}

void GbnfText::fail(size_t offset_in_source, const std::string& message) const {
    int line = 1;
    int column = 1;
    for (const char byte : source_.substr(0, offset_in_source)) {
        if (byte == '\n') {
            ++line;
            column = 1;
        } else if ((static_cast<unsigned char>(byte) & 0xC0U) != 0x80) {
            ++column;
        }
    }
    throw InvalidArgument("grammar",
                          "line " + std::to_string(line) + ", column " + std::to_string(column) + ": " + message);
}

size_t GbnfText::scan_item(size_t start) {
    switch (source_[start]) {
    case '#':
        return std::min(source_.find_first_of("\r\n", start), source_.size());
    case '"':
        return scan_quoted(start, '"');
    case '[':
        return scan_quoted(start, ']');
    case '<':
        return scan_token(start);
    case '{':
        return scan_counts(start);
    case '*':
    case '?':
    case '+':
        repeat_last_item(start, source_[start] == '+' ? 1 : 0, 1);
        break;
    case '(':
        open_groups_.push_back(start);
        if (count(open_groups_) > max_group_depth) {
            fail(start, "groups are nested more than " + std::to_string(max_group_depth) + " deep");
        }
        grow(start, helper_rule_size_);
        break;
    case ')':
        if (open_groups_.empty()) {
            fail(start, "this ) closes nothing");
        }
        open_groups_.pop_back();
        last_item_size_ = 1;
        break;
    case '.':
        last_item_size_ = 1;
        break;
    default:
        return is_name_byte(source_[start]) ? scan_name(start) : start + 1;
    }
    return start + 1;
}

size_t GbnfText::scan_quoted(size_t start, char closer) {
    size_t end = start + 1;
    while (end < source_.size() && source_[end] != closer) {
        end += source_[end] == '\\' ? 2 : 1;
    }
    if (end >= source_.size()) {
        fail(start, std::string("this ") + source_[start] + " is never closed");
    }
    const std::string_view item = source_.substr(start, end + 1 - start);
    if (item == "[]" || item == "[^]") {
        fail(start, "this character class is empty");
    }
    last_item_size_ = count(item) - 2;
    grow(start, last_item_size_);
    return end + 1;
}

size_t GbnfText::scan_name(size_t start) {
    size_t end = start;
    while (end < source_.size() && is_name_byte(source_[end])) {
        ++end;
    }
    const std::string_view name = source_.substr(start, end - start);
    last_item_size_ = 1;
    if (source_.substr(skip_blanks(end), 3) != "::=") {
        first_uses_.emplace(name, start);
        return end;
    }
    if (!definitions_.emplace(name, start).second) {
        fail(start, "the rule \"" + std::string(name) + "\" is defined twice");
    }
    // The parser makes a rule for each group and optional item, and names it after this one.
    helper_rule_size_ = 24 + count(name) / 8;
    return end;
}

size_t GbnfText::scan_token(size_t start) {
    const size_t closer = source_.find('>', start);
    if (closer == std::string_view::npos) {
        fail(start, "this < is never closed");
    }
    const std::string_view name = source_.substr(start, closer + 1 - start);
    last_item_size_ = count(name);
    if (name[1] == '[') {
        return closer + 1;
    }
    Tokens tokens = name.size() <= max_token_name_bytes ? vocabulary_.tokenize(name) : Tokens{};
    if (tokens.size() != 1) {
        fail(start, "this name in < > is not one token of this model");
    }
    text_ += source_.substr(copied_, start - copied_);
    text_ += "<[" + std::to_string(tokens.front()) + "]>";
    copied_ = closer + 1;
    source_offsets_[text_.size()] = copied_;
    return copied_;
}

size_t GbnfText::scan_counts(size_t start) {
    size_t offset = start;
    const auto read_count = [&] {
        std::optional<int> value;
        for (offset = skip_blanks(offset + 1); offset < source_.size() && is_digit(source_[offset]); ++offset) {
            value = value.value_or(0) * 10 + (source_[offset] - '0');
            if (*value > max_repetitions) {
                fail(start, "a count of repetitions can be at most " + std::to_string(max_repetitions));
            }
        }
        offset = skip_blanks(offset);
        return value;
    };
    const int least = read_count().value_or(0);
    const std::optional<int> most = source_.substr(offset, 1) == "," ? read_count() : least;
    if (most && *most < least) {
        fail(start, "the counts of repetitions are in the wrong order");
    }
    repeat_last_item(start, least, most ? *most - least : 1);
    return offset;
}

size_t GbnfText::skip_blanks(size_t start) const {
    size_t offset = std::min(source_.find_first_not_of(" \t\r\n", start), source_.size());
    while (offset < source_.size() && source_[offset] == '#') {
        offset = source_.find_first_not_of(" \t\r\n", source_.find_first_of("\r\n", offset));
    }
    return std::min(offset, source_.size());
}

void GbnfText::repeat_last_item(size_t start, int64_t least, int64_t optional) {
    grow(start, last_item_size_ * (least + optional) + helper_rule_size_ * optional);
    last_item_size_ = last_item_size_ * least + 1;
}

void GbnfText::grow(size_t start, int64_t size) {
    expanded_size_ += size;
    if (expanded_size_ > max_expanded_size) {
        fail(start, "the grammar is too large once its repetitions are written out");
    }
}

} // namespace kcpp::grammars
