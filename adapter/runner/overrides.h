// Metadata and tensor overrides, from their text to what llama.cpp takes. Each throws InvalidArgument.
#pragma once

#include "adapter/runner/devices.h"
#include "adapter/runner/load_options.h"

#include <llama.h>

namespace kcpp {

// From KEY=TYPE:VALUE.
llama_model_kv_override parse_metadata_override(const std::string& entry);

struct TensorOverride {
    std::string pattern;
    ggml_backend_buffer_type_t place;
};

// From PATTERN=PLACE, where the place is CPU or one of `devices`.
TensorOverride parse_tensor_override(const std::string& entry, const Devices& devices);

// Keeps those matrices of the experts in RAM, in each of the first `layers`.
TensorOverride experts_on_cpu(int layers, ExpertParts parts);

} // namespace kcpp
