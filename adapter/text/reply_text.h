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

    // Adds one token's bytes. Returns the stop string that they complete, if any; the reply must then end.
    std::optional<std::string> append(std::string_view piece);

    // The text that has become certain since the last release.
    std::string release();
    // All that is left, less an unfinished last character.
    std::string release_rest();

    // Keeps the first `token_count` tokens. Throws if that would take back released text.
    void rewind(int token_count);

  private:
    std::string release_up_to(size_t end);

    std::vector<std::string> stops_;
    bool trim_stop_;
    std::string bytes_;
    std::vector<size_t> token_starts_;
    size_t released_ = 0;
};

} // namespace kcpp
