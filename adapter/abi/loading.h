// The loading options of expose.h, in the engine's own types. Throws InvalidArgument.
#pragma once

#include "adapter/runner/model.h"
#include "expose.h"

namespace kcpp::abi {

Placement translate(const kcpp_placement& given);

// Sets what kcpp_model_options has for placement, weights, computing, RoPE and overrides.
void translate_loading(const kcpp_model_options& given, LoadOptions& options);

} // namespace kcpp::abi
