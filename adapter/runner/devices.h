// What can compute beside the CPU: GPUs, and the devices of other machines.
#pragma once

#include <ggml-backend.h>

#include <string>
#include <vector>

namespace kcpp {

using Devices = std::vector<ggml_backend_dev_t>;

// Discrete ones, or else integrated ones. A GPU that two backends can drive counts once.
Devices local_gpus();

// Those of the RPC hosts, and then the GPUs. Throws LoadFailed if a host does not answer.
Devices usable_devices(const std::vector<std::string>& rpc_hosts);

// By its name or its buffer type's, or for a host with one device by HOST:PORT. Throws InvalidArgument for `field`.
ggml_backend_dev_t find_device(const Devices& devices, const std::string& name, const char* field);

// All of `devices` if there are no names, and none for the one name "none".
Devices choose_devices(const Devices& devices, const std::vector<std::string>& names, const char* field);

ggml_backend_dev_t cpu_device();

// The key in a MemoryUse.
std::string place_of(ggml_backend_dev_t device);

// As kcpp_list_devices writes it.
std::string json_of(const Devices& devices);

} // namespace kcpp
