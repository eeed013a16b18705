#pragma once

#include "llama.cpp/cpu_hook/hook.h"

namespace kcpp::kernels {

// The CPU module that the kernels are installed in, or null.
const kcpp_cpu_module* cpu_module();

} // namespace kcpp::kernels
