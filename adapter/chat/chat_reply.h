// What a chat adds to the rules of its reply.
#pragma once

#include "adapter/chat/reply_reader.h"
#include "adapter/reply/reply_rules.h"

namespace kcpp {

// Gives `reply` the template's stops, thinking tags and grammar. Returns the reader of the reply, or null if that is
// to be left as it is written. Throws InvalidArgument.
std::unique_ptr<ReplyReader> prepare_chat_reply(const Conversation& conversation, ReplyOptions& reply);

} // namespace kcpp
