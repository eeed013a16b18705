// Reshapes a history for a template that refuses it, or that leaves some of it out.
#pragma once

#include "adapter/chat/history.h"

#include <array>

namespace kcpp {

// The mildest first. Each builds on those before, and none loses text.
using Repair = void (*)(Messages& messages);
extern const std::array<Repair, 5> history_repairs;

// Whether the prompt has the text of each message from the system, the user and the tools.
bool shows_all_text(const std::string& prompt, const Messages& messages);

void append_paragraph(std::string& text, const std::string& more);

} // namespace kcpp
