// The engine's events and facts, as expose.h gives them.
#pragma once

#include "adapter/runner/model.h"
#include "adapter/scheduler/event.h"
#include "expose.h"

namespace kcpp::abi {

// Returns what goes into the text buffer.
std::string translate(const Event& event, kcpp_event& result);
std::string json_of_tokens(const SpecialTokens& tokens);
std::string json_of_terms(const StateTerms& terms);
std::vector<kcpp_token_score> scores_of(const Event& event);
std::vector<kcpp_ban_use> ban_uses_of(const Event& event);

} // namespace kcpp::abi
