#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kcpp {

// A reply's bytes, token by token. It holds back what could still become a stop string or a whole character.
class ReplyText {
  public:
    ReplyText(std::vector<std::string> stops, bool trim_stop);

    // Adds one token's bytes. Returns the stop string that they complete, if any; the reply must then end or rewind.
    std::optional<std::string> append(std::string_view piece);
    // Keeps the first `token_count` tokens. Throws if that would take back released text.
    void rewind(int token_count);

    // The text that has become certain since the last release, whatever comes after the first `settled_tokens`.
    std::string release(int settled_tokens, bool whole_tokens = false);
    // All that is left, less an unfinished last character.
    std::string release_rest();

    // The token in which that byte lies; the number of tokens for the offset of the end.
    int token_holding(size_t offset) const;
    int released_tokens() const { return token_holding(released_); }
    std::string_view bytes_from(size_t offset) const { return std::string_view(bytes_).substr(offset); }

    // A stop string cuts the text, at its start or at its end.
    bool has_stopped() const { return cut_ != std::string::npos; }
    size_t visible_length() const { return has_stopped() ? cut_ : bytes_.size(); }
    int visible_tokens() const;
    std::string_view visible_part_of(int token) const;
    bool is_blank() const;
    // Where a stop string that would be trimmed may have begun; the length if none has.
    size_t trimmable_from() const { return trim_stop_ ? start_of_partial_stop(bytes_) : bytes_.size(); }

  private:
    size_t start_of(int token) const;
    size_t start_of_partial_stop(std::string_view text) const;
    std::string release_up_to(size_t end);

    std::vector<std::string> stops_;
    bool trim_stop_;
    std::string bytes_;
    std::vector<size_t> token_starts_;
    size_t released_ = 0;
    size_t cut_ = std::string::npos;
};

} // namespace kcpp
