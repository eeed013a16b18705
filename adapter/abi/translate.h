// Between the structs of expose.h and the engine's own types, field for field.
#pragma once

#include "adapter/scheduler/request.h"
#include "expose.h"

namespace kcpp::abi {

kernels::InstructionSet instruction_limit(int32_t choice);

// The result calls back through `given`, which must outlive it.
LoadOptions translate(const kcpp_model_options& given);
Chat translate(const kcpp_chat& given);
RequestOptions translate(const kcpp_request& given);

// Returns what goes into the text buffer.
std::string translate(const Event& event, kcpp_event& result);
std::string json_of_tokens(const SpecialTokens& tokens);
std::string json_of_terms(const StateTerms& terms);
std::vector<kcpp_token_score> scores_of(const Event& event);
std::vector<kcpp_ban_use> ban_uses_of(const Event& event);

} // namespace kcpp::abi
