#include "adapter/runner/model_parameters.h"

#include "adapter/basics.h"

#include <fit.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

namespace kcpp {
namespace {

// In the order of our own enums.
constexpr std::array split_modes{LLAMA_SPLIT_MODE_LAYER, LLAMA_SPLIT_MODE_NONE, LLAMA_SPLIT_MODE_ROW,
                                 LLAMA_SPLIT_MODE_TENSOR};
constexpr std::array load_modes{LLAMA_LOAD_MODE_AUTO,  LLAMA_LOAD_MODE_NONE,       LLAMA_LOAD_MODE_MMAP,
                                LLAMA_LOAD_MODE_MLOCK, LLAMA_LOAD_MODE_MMAP_MLOCK, LLAMA_LOAD_MODE_DIRECT_IO};
constexpr std::array lazy_modes{LLAMA_LAZY_MODE_AUTO, LLAMA_LAZY_MODE_OFF, LLAMA_LAZY_MODE_ON};

std::string there_are(const Devices& devices) {
    return devices.size() == 1 ? "there is one device" : "there are " + std::to_string(devices.size()) + " devices";
}

Devices devices_for(const Placement& placement, const Devices& usable) {
    Devices devices = choose_devices(usable, placement.devices, "devices");
    if (devices.empty()) {
        return devices;
    }
    if (devices.size() > llama_max_devices()) {
        throw InvalidArgument("devices",
                              there_are(devices) + ", of which a model can use " + std::to_string(llama_max_devices()));
    }
    if (placement.main_gpu >= count(devices)) {
        throw InvalidArgument("main_gpu", "counts from 0, and " + there_are(devices));
    }
    if (placement.split_mode == SplitMode::none) {
        return {devices[std::max(placement.main_gpu, 0)]};
    }
    for (ggml_backend_dev_t device : placement.split_mode == SplitMode::row ? devices : Devices()) {
        ggml_backend_reg_t backend = ggml_backend_dev_backend_reg(device);
        if (ggml_backend_reg_get_proc_address(backend, "ggml_backend_split_buffer_type") == nullptr) {
            throw InvalidArgument("split_mode", std::string(ggml_backend_dev_name(device)) +
                                                    " cannot split by rows; choose layer or tensor");
        }
    }
    return devices;
}

std::vector<float> shares_for(const Placement& placement, const Devices& devices) {
    std::vector<float> shares = placement.tensor_split;
    if (std::any_of(shares.begin(), shares.end(), [](float share) { return !std::isfinite(share) || share < 0; })) {
        throw InvalidArgument("tensor_split", "a share cannot be negative");
    }
    while (!shares.empty() && shares.back() == 0) {
        shares.pop_back();
    }
    if (devices.empty() || placement.split_mode == SplitMode::none) {
        shares.clear();
    } else if (shares.size() > devices.size()) {
        throw InvalidArgument("tensor_split",
                              "has " + std::to_string(shares.size()) + " shares, and " + there_are(devices));
    }
    shares.resize(llama_max_devices());
    return shares;
}

} // namespace

ModelParameters::ModelParameters(const Placement& placement, const WeightOptions& weights, const Devices& usable)
    : devices_(devices_for(placement, usable)), shares_(shares_for(placement, devices_)), tensors_(1), metadata_(1) {
    values.n_gpu_layers = placement.gpu_layers;
    if (!devices_.empty() && placement.split_mode != SplitMode::none) {
        values.split_mode = split_modes.at(static_cast<size_t>(placement.split_mode));
        values.main_gpu = std::max(placement.main_gpu, 0);
    }
    values.load_mode = load_modes.at(static_cast<size_t>(weights.load_mode));
    values.lazy_mode = lazy_modes.at(static_cast<size_t>(weights.lazy_mode));
    values.check_tensors = weights.check_tensors;
    values.use_extra_bufts = !weights.no_repack;
    values.no_host = weights.no_host;
    values.tensor_split = shares_.data();
    for (const std::string& entry : placement.tensor_overrides) {
        add(parse_tensor_override(entry, devices_));
    }
    devices_.push_back(nullptr);
    values.devices = devices_.data();
}

void ModelParameters::add(const TensorOverride& tensors) {
    tensors_.insert(tensors_.end() - 1, {patterns_.emplace_back(tensors.pattern).c_str(), tensors.place});
    values.tensor_buft_overrides = tensors_.data();
}

void ModelParameters::add(const llama_model_kv_override& metadata) {
    metadata_.insert(metadata_.begin(), metadata); // llama.cpp keeps the first for each key
    values.kv_overrides = metadata_.data();
}

bool ModelParameters::fit(const std::string& path, llama_context_params context, std::vector<size_t> margins) {
    if (!patterns_.empty() || std::any_of(shares_.begin(), shares_.end(), [](float share) { return share > 0; })) {
        return false;
    }
    // Fitting swaps llama.cpp's one logger while it runs.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    llama_model_params fitted = values;
    std::vector<float> shares(llama_max_devices());
    std::vector<llama_model_tensor_buft_override> tensors(llama_max_tensor_buft_overrides());
    margins.resize(llama_max_devices());
    if (common_fit_params({path}, &fitted, &context, shares.data(), tensors.data(), margins.data(), context.n_ctx,
                          nullptr, GGML_LOG_LEVEL_ERROR) != COMMON_PARAMS_FIT_STATUS_SUCCESS) {
        return false;
    }
    values.n_gpu_layers = fitted.n_gpu_layers;
    std::copy(shares.begin(), shares.end(), shares_.begin());
    for (const auto& each : tensors) {
        if (each.pattern == nullptr) {
            break;
        }
        add(TensorOverride{each.pattern, each.buft});
    }
    return true;
}

} // namespace kcpp
