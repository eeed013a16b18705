#pragma once

#include "adapter/chat/chat_request.h"
#include "adapter/runner/vocabulary.h"

#include <memory>

struct common_chat_params;

namespace kcpp {

struct ReplyDelta {
    std::string reasoning;
    std::string text;
    std::vector<ToolCallDelta> tool_calls;
};

// Divides a chat's reply into reasoning, text and calls as it is written. What it has given out is never taken back.
class ReplyReader {
  public:
    // `turn` is the generation prompt. `markup` are the tokens that the syntax uses, in ascending order.
    ReplyReader(const common_chat_params& syntax, const Pieces& turn, Tokens markup, const Vocabulary& vocabulary,
                bool is_plain);
    ~ReplyReader();

    // Takes settled tokens, each with the text that it shows. The last call must say that the reply has `ended`.
    ReplyDelta read(const Pieces& pieces, bool ended);

  private:
    class Parser;
    std::unique_ptr<Parser> parser_;
};

} // namespace kcpp
