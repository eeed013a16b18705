// The loading options of expose.h, in the engine's own types. Throws InvalidArgument.
#pragma once

#include "adapter/runner/model.h"
#include "expose.h"

namespace kcpp::abi {

kernels::InstructionSet instruction_limit(int32_t choice);
Placement translate(const kcpp_placement& given);
// The result calls back through `given`, which must outlive it.
LoadOptions translate(const kcpp_model_options& given);

} // namespace kcpp::abi
