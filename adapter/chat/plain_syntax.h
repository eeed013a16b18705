// Tool calls and thinking for a template that has no syntax of its own for them.
#pragma once

#include "adapter/chat/history.h"

namespace kcpp::plain_syntax {

// Adds the definitions to the system message and, with `teach_calls`, how to write a call.
void describe_tools(Messages& messages, const Tools& tools, bool teach_calls);
// Calls become the assistant's text, and results the user's.
void write_calls_and_results(Messages& messages);

struct Wanted {
    const Tools& tools;
    ToolChoice tool_choice;
    bool parallel_tool_calls;
    const ThinkingTags& tags;
    bool separate_reasoning;
    bool expects_thinking; // otherwise a grammar that is in force from the start allows none
};

// The parser and grammar of a reply, in the form that llama.cpp gives a template's. Its generation prompt is empty.
common_chat_params reply_syntax(const Wanted& wanted);

} // namespace kcpp::plain_syntax
