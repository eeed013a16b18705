// A chat's messages: dropping old ones, and finding each in the prompt.
#pragma once

#include "adapter/chat/chat_request.h"
#include "adapter/chat/control_text.h"
#include "adapter/media/prompt_media.h"

#include <chat.h>

namespace kcpp {

using Messages = std::vector<common_chat_msg>;
using Tools = std::vector<common_chat_tool>;

inline bool is_system(const common_chat_msg& message) {
    return message.role == "system" || message.role == "developer";
}

// How many system messages come before any other.
int leading_system_messages(const Messages& messages);
// Where a shortened history can resume: at a user's message or, within the last turn, at one of the assistant's.
std::vector<int> resumption_points(const Messages& messages);
// Keeps the leading system messages, all from that point on, and the user's message that the point answers.
void resume_at(Messages& messages, int point);

// The token at which each message begins, or -1 for one whose text is not among the tokens from `first` on.
std::vector<int> locate_messages(const Messages& messages, const Tokens& tokens, int first,
                                 const Vocabulary& vocabulary, const PromptMedia& media);

} // namespace kcpp
