// Both ends of llama.cpp's RPC backend. An address is HOST:PORT.
#pragma once

#include "adapter/runner/devices.h"

namespace kcpp {

// The devices are not registered with llama.cpp, so no other model in the process gets them. Throws LoadFailed.
Devices connect_to_host(const std::string& address);

// Those named, or else the GPUs, or else the CPU. Throws InvalidArgument.
Devices devices_to_lend(const std::vector<std::string>& names);

// Serves one client after another. It ends only by throwing.
[[noreturn]] void lend_devices(const std::string& address, Devices devices, int threads);

} // namespace kcpp
