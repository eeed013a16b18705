// The requests of expose.h, in the engine's own types. Throws InvalidArgument.
#pragma once

#include "adapter/scheduler/request.h"
#include "expose.h"

namespace kcpp::abi {

Chat translate(const kcpp_chat& given);
RequestOptions translate(const kcpp_request& given);

} // namespace kcpp::abi
