#include "adapter/runner/devices.h"

#include "adapter/basics.h"
#include "adapter/runner/memory_use.h"
#include "adapter/runner/rpc.h"

#include <common.h>
#include <json.h>

#include <algorithm>
#include <cctype>
#include <set>

namespace kcpp {
namespace {

Devices devices_of_type(enum ggml_backend_dev_type type) {
    Devices devices;
    std::set<std::string> seen;
    for (size_t index = 0; index < ggml_backend_dev_count(); ++index) {
        ggml_backend_dev_t device = ggml_backend_dev_get(index);
        if (ggml_backend_dev_type(device) != type) {
            continue;
        }
        ggml_backend_dev_props properties{};
        ggml_backend_dev_get_props(device, &properties);
        if (properties.device_id == nullptr || seen.insert(properties.device_id).second) {
            devices.push_back(device);
        }
    }
    return devices;
}

bool same_but_for_case(const std::string& one, const std::string& other) {
    return std::equal(one.begin(), one.end(), other.begin(), other.end(), [](unsigned char left, unsigned char right) {
        return std::tolower(left) == std::tolower(right);
    });
}

} // namespace

Devices local_gpus() {
    Devices gpus = devices_of_type(GGML_BACKEND_DEVICE_TYPE_GPU);
    if (gpus.empty()) {
        // Integrated ones often have no id, so only one backend's are taken.
        for (ggml_backend_dev_t device : devices_of_type(GGML_BACKEND_DEVICE_TYPE_IGPU)) {
            if (gpus.empty() || ggml_backend_dev_backend_reg(device) == ggml_backend_dev_backend_reg(gpus.front())) {
                gpus.push_back(device);
            }
        }
    }
    return gpus;
}

Devices usable_devices(const std::vector<std::string>& rpc_hosts) {
    Devices devices;
    for (const std::string& host : rpc_hosts) {
        if (std::count(rpc_hosts.begin(), rpc_hosts.end(), host) > 1) {
            throw InvalidArgument("rpc_hosts", "names " + host + " twice");
        }
        const Devices remote = connect_to_host(host);
        devices.insert(devices.end(), remote.begin(), remote.end());
    }
    const Devices gpus = local_gpus();
    devices.insert(devices.end(), gpus.begin(), gpus.end());
    return devices;
}

ggml_backend_dev_t find_device(const Devices& devices, const std::string& name, const char* field) {
    std::vector<std::string> names;
    for (ggml_backend_dev_t device : devices) {
        names.emplace_back(ggml_backend_dev_name(device));
        if (same_but_for_case(name, names.back()) || name == ggml_backend_dev_description(device) ||
            name == ggml_backend_buft_name(ggml_backend_dev_buffer_type(device))) {
            return device;
        }
    }
    throw InvalidArgument(field, "there is no device " + name + "; " +
                                     (names.empty() ? "this build found no GPU that it can use"
                                                    : "choose from " + string_join(names, ", ")));
}

Devices choose_devices(const Devices& devices, const std::vector<std::string>& names, const char* field) {
    if (names.empty()) {
        return devices;
    }
    Devices chosen;
    if (names != std::vector<std::string>{"none"}) {
        for (const std::string& name : names) {
            chosen.push_back(find_device(devices, name, field));
            if (std::count(chosen.begin(), chosen.end(), chosen.back()) > 1) {
                throw InvalidArgument(field, "names " + name + " twice");
            }
        }
    }
    return chosen;
}

ggml_backend_dev_t cpu_device() {
    return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

std::string place_of(ggml_backend_dev_t device) {
    const bool is_cpu = device == nullptr || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU ||
                        ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL;
    return is_cpu ? ram : ggml_backend_dev_name(device);
}

std::string json_of(const Devices& devices) {
    common_json list = common_json::array();
    for (ggml_backend_dev_t device : devices) {
        size_t free = 0;
        size_t total = 0;
        ggml_backend_dev_memory(device, &free, &total);
        list.push_back({{"name", std::string(ggml_backend_dev_name(device))},
                        {"description", string_strip(ggml_backend_dev_description(device))},
                        {"free", static_cast<int64_t>(free)},
                        {"total", static_cast<int64_t>(total)}});
    }
    return list.dump();
}

} // namespace kcpp
