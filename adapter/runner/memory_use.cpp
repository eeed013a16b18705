#include "adapter/runner/memory_use.h"

#include <common.h>
#include <json.h>

namespace kcpp {

std::string json_of(const MemoryEstimate& estimate) {
    common_json places = common_json::array();
    for (const auto& [name, use] : estimate.use) {
        places.push_back({{"name", name},
                          {"description", use.description},
                          {"weights", use.weights},
                          {"context", use.context},
                          {"compute", use.compute},
                          {"companions", use.companions},
                          {"available", use.available}});
    }
    common_json result = {{"context_size", estimate.context_size},
                          {"pool_size", estimate.pool_size},
                          {"layers", estimate.layers},
                          {"gpu_layers", estimate.gpu_layers},
                          {"problem", estimate.problem},
                          {"fitting_context", estimate.fitting_context}};
    result["places"] = places;
    return result.dump();
}

std::string size_text(int64_t bytes) {
    const auto amount = static_cast<double>(bytes);
    return amount >= 1e9 ? string_format("%.1f GB", amount / 1e9) : string_format("%.0f MB", amount / 1e6);
}

} // namespace kcpp
