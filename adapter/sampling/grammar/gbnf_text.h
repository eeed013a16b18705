#pragma once

#include "adapter/runner/vocabulary.h"

#include <map>

namespace kcpp::grammars {

inline bool is_name_byte(char byte) {
    return (byte >= '0' && byte <= '9') || byte == '-' || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

// A grammar's text, made fit for llama.cpp's parser: token names become ids, and whatever that parser would drop
// without a word, report without a place or expand beyond reason is refused first.
class GbnfText {
  public:
    GbnfText(std::string_view source, const Vocabulary& vocabulary);

    const std::string& text() const { return text_; }
    // These throw InvalidArgument with the line and column in the source.
    [[noreturn]] void fail_at(size_t offset_in_text, const std::string& message) const;
    // Points at the rule's definition, or at its first use if it has none.
    [[noreturn]] void fail_in_rule(const std::string& name, const std::string& message) const;

  private:
    [[noreturn]] void fail(size_t offset_in_source, const std::string& message) const;
    // Each takes the offset where its item starts, and returns the one where it ends.
    size_t scan_item(size_t start);
    size_t scan_quoted(size_t start, char closer);
    size_t scan_name(size_t start);
    size_t scan_token(size_t start);
    size_t scan_counts(size_t start);
    size_t skip_blanks(size_t start) const;
    void repeat_last_item(size_t start, int64_t least, int64_t optional);
    void grow(size_t start, int64_t size);

    std::string_view source_;
    const Vocabulary& vocabulary_;
    std::string text_;
    size_t copied_ = 0;                               // of the source, into text_
    std::map<size_t, size_t> source_offsets_{{0, 0}}; // by offset in text_, after each replacement
    std::map<std::string_view, size_t> definitions_;
    std::map<std::string_view, size_t> first_uses_;
    std::vector<size_t> open_groups_;
    int64_t expanded_size_ = 0;
    int64_t last_item_size_ = 0;
    int64_t helper_rule_size_ = 0;
};

} // namespace kcpp::grammars
