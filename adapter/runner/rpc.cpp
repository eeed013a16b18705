#include "adapter/runner/rpc.h"

#include "adapter/basics.h"
#include "adapter/runner/llama_backend.h"

#include <common.h>
#include <ggml-rpc.h>

#include <future>
#include <thread>

namespace kcpp {
namespace {

constexpr auto longest_handshake = std::chrono::seconds(10);

template <typename Function> Function* rpc_function(const char* name) {
    ggml_backend_reg_t backend = ggml_backend_reg_by_name("RPC");
    void* address = backend != nullptr ? ggml_backend_reg_get_proc_address(backend, name) : nullptr;
    if (address == nullptr) {
        throw LoadFailed("this build has no RPC backend");
    }
    return reinterpret_cast<Function*>(address);
}

Devices shake_hands(const std::string& address) {
    const auto add_server = rpc_function<decltype(ggml_backend_rpc_add_server)>("ggml_backend_rpc_add_server");
    const Overheard log;
    ggml_backend_reg_t host = add_server(address.c_str());
    Devices devices;
    for (size_t index = 0; host != nullptr && index < ggml_backend_reg_dev_count(host); ++index) {
        devices.push_back(ggml_backend_reg_dev_get(host, index));
    }
    size_t free = 0;
    size_t total = 0;
    if (!devices.empty()) {
        ggml_backend_dev_memory(devices.front(), &free, &total); // a host that answered before may be gone by now
    }
    if (log.has("handshake failed")) {
        throw LoadFailed(address + " is no RPC host of this version. Run the same version of kcpp there");
    }
    if (log.has("Cannot resolve")) {
        throw LoadFailed("the name of the RPC host " + address + " is not known. Check it, or give its IPv4 address");
    }
    if (devices.empty() || log.has("Failed to connect")) {
        throw LoadFailed("the RPC host " + address + " cannot be reached. Start kcpp --rpcmode host there, " +
                         "and check its --rpchost and --rpcport");
    }
    return devices;
}

} // namespace

Devices connect_to_host(const std::string& address) {
    // llama.cpp waits without end for a host that is busy with another client, and cannot be interrupted.
    std::packaged_task<Devices()> handshake([address] { return shake_hands(address); });
    std::future<Devices> devices = handshake.get_future();
    std::thread(std::move(handshake)).detach();
    if (devices.wait_for(longest_handshake) != std::future_status::ready) {
        throw LoadFailed("the RPC host " + address + " did not answer in " + std::to_string(longest_handshake.count()) +
                         " seconds. It serves one client at a time: stop any other, and check the firewall");
    }
    return devices.get();
}

Devices devices_to_lend(const std::vector<std::string>& names) {
    Devices devices = local_gpus();
    if (devices.empty() || !names.empty()) {
        devices.push_back(cpu_device());
    }
    devices = choose_devices(devices, names, "devices");
    if (devices.empty()) {
        throw InvalidArgument("devices", "a host needs a device to lend");
    }
    return devices;
}

void lend_devices(const std::string& address, Devices devices, int threads) {
    const auto serve = rpc_function<decltype(ggml_backend_rpc_start_server)>("ggml_backend_rpc_start_server");
    serve(address.c_str(), nullptr, threads > 0 ? threads : common_cpu_get_num_math(), devices.size(), devices.data());
    throw std::runtime_error("cannot listen on " + address);
}

} // namespace kcpp
