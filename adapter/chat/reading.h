// Reads a chat's messages and tools from the caller's JSON. Everything here throws InvalidArgument.
#pragma once

#include "adapter/chat/history.h"

namespace kcpp {

// Refuses what would take long to parse, or much stack.
void require_chat_json(const std::string& json, const char* field);

// Both mark control text. Each message's text ends up in `content`.
Messages read_messages(const std::string& json, const ControlText& control_text, const ThinkingTags& tags);
Tools read_tools(const std::string& json, const ControlText& control_text);

} // namespace kcpp
