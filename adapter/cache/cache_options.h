#pragma once

#include "adapter/cache/costs.h"

#include <cstdint>
#include <string>

namespace kcpp {

enum class Reuse : uint8_t { approximate, exact, none };

// As kcpp_cache_options in expose.h.
struct CacheOptions {
    Reuse reuse = Reuse::approximate;
    std::string folder;
    int64_t ram_bytes = -1;
    int64_t disk_bytes = -1;
    int64_t disk_bytes_per_hour = -1;
    int checkpoints = 8;
    int checkpoint_interval = 128;
    bool refresh = true;
    bool smart_context = false;
    std::optional<Costs> fixed_costs; // in place of measured ones, for plans that are the same on every machine
};

} // namespace kcpp
