// What the scripted model says. It depends on every token of the context, so a wrong cache gives a wrong reply.
//  - If the context has `[[text]]`, the model says the last such text and ends. In a chat it starts at the last
//    assistant turn.
//  - `[[>text]]` suits any template: the model goes on from the longest start of the text that the context ends with.
//  - A control token's name in a script is said as that token. A call, where the template has no tools, is
//    `<tool_call>\n{"name": "NAME", "arguments": {...}}\n</tool_call>`; thinking is `<think>...</think>`.
//  - `[[!fail]]` makes the step fail, `[[!nan]]` gives logits that are not numbers, `[[!abort]]` ends the process,
//    and `[[!hang]]` never ends the step. Nor does `[[!spin]]`, which keeps a core busy. `[[!falter]]` is said,
//    and then the step fails.
//  - Otherwise it babbles in lowercase words for ever; or, given a vocabulary with added words, in those until it ends.
#pragma once

#include "adapter/basics.h"

#include <vector>

namespace kcpp::scripted {

std::vector<float> logits_after(const Tokens& context, int added_words);

} // namespace kcpp::scripted
