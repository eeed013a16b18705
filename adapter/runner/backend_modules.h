// Loads llama.cpp's backend modules from one folder, and from nowhere else.
#pragma once

#include <cstdint>
#include <string>

namespace kcpp {

// In the order of kcpp_cpu_limit.
enum class CpuLimit : uint8_t { none, no_avx2, failsafe };

void load_backend_modules(const std::string& folder, CpuLimit limit);

} // namespace kcpp
