// What the scripted model says. It depends on every token of the context, so a wrong cache gives a wrong reply.
//  - If the context has `[[text]]`, the model says the last such text and ends. In a chat it starts at the last
//    assistant turn.
//  - `[[!fail]]` makes the step fail, `[[!nan]]` gives logits that are not numbers, `[[!abort]]` ends the process.
//  - Otherwise it babbles in lowercase words for ever; or, given a vocabulary with added words, in those until it ends.
#pragma once

#include "adapter/basics.h"

#include <vector>

namespace kcpp::scripted {

std::vector<float> logits_after(const Tokens& context, int added_words);

} // namespace kcpp::scripted
