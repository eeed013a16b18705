// Follows a reply in and out of its thinking blocks, and closes one that has used its budget.
#pragma once

#include "adapter/chat/chat_request.h"
#include "adapter/runner/vocabulary.h"

namespace kcpp {

struct ThinkingState {
    bool open = false;
    int used = 0;     // tokens in all blocks so far, so that opening another gains nothing
    int forced = 0;   // how much of the closing text has been written
    std::string tail; // enough of the latest text to hold an unfinished tag
};

class Thinking {
  public:
    // A negative budget is unlimited. `message` is written before a forced closing tag.
    Thinking(const Vocabulary& vocabulary, ThinkingTags tags, int budget, const std::string& message);

    ThinkingState after_prompt(const Tokens& prompt) const;
    ThinkingState after_turn_start(const Pieces& turn) const;
    // What follows the first closing tag, or all of the text if it has none.
    std::string_view after_first_block(std::string_view text) const;
    // The token that must come next, if the budget is used up.
    Token forced_token(const ThinkingState& state) const;
    // Returns the closing tag that the token completed, if any.
    std::string_view advance(ThinkingState& state, Token token, bool was_forced) const;

  private:
    std::string_view read(ThinkingState& state, std::string_view text) const;

    const Vocabulary& vocabulary_;
    ThinkingTags tags_;
    int budget_;
    Tokens closing_;
    size_t longest_tag_ = 0;
};

} // namespace kcpp
