// How much memory a model takes, and where.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace kcpp {

// In bytes.
struct PlaceUse {
    int64_t weights = 0;
    int64_t context = 0;
    int64_t compute = 0;
    int64_t companions = 0; // all that other models take: a projector, a draft model, an embedding model
    int64_t available = 0;  // before anything is loaded; 0 if that is not known
    std::string description;

    int64_t total() const { return weights + context + compute + companions; }
    int64_t spare() const { return available - total(); }
};

// By place, which is `ram` or a device's name.
using MemoryUse = std::map<std::string, PlaceUse>;
constexpr const char* ram = "RAM";

struct MemoryEstimate {
    MemoryUse use;
    int context_size = 0;
    int pool_size = 0;
    int layers = 0;
    int gpu_layers = 0;
    std::string problem;     // why it does not fit and what would; empty if it fits
    int fitting_context = 0; // with a problem, the largest context that fits, or 0 if none does
};

std::string json_of(const MemoryEstimate& estimate);

// Such as "4.7 GB".
std::string size_text(int64_t bytes);

} // namespace kcpp
