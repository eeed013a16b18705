// Decides, before anything is loaded, where a text model goes, how much room it gets, and whether it fits at all.
#pragma once

#include "adapter/runner/model_file.h"

namespace kcpp {

// Another model that is loaded beside the text model: the memory that it takes when that one has this capacity.
// It is asked several times, so one whose size is fixed should measure once and return that.
using Companion = std::function<MemoryUse(const Capacity&)>;

struct MemoryPlan {
    Capacity capacity;
    llama_context_params context{};
    MemoryEstimate estimate;
    int64_t least_spare_ram = 0; // before the pool grew into what was spare
};

// Fits `file` to the devices. What is too big is no error here: the estimate then has a `problem`.
MemoryPlan plan_memory(const LoadOptions& options, ModelFile& file, const std::vector<Companion>& companions);

} // namespace kcpp
