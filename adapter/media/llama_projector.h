// A projector file, on llama.cpp's mtmd.
#pragma once

#include "adapter/media/media.h"

struct llama_model;

namespace kcpp {

struct ProjectorNeeds {
    uint64_t ram_bytes = 0;
    uint64_t gpu_bytes = 0;
};

// Without loading its weights. Nothing if there is no projector, or if it will not load.
ProjectorNeeds projector_needs(const MediaOptions& options);

struct ProjectorSetting {
    int threads = 1;
    int batch_size = 0; // the most cells that the model reads in one pass
    bool model_uses_cpu = true;
};

// Null if the options name none. Throws LoadFailed.
std::unique_ptr<const Projector> load_projector(const MediaOptions& options, std::shared_ptr<llama_model> model,
                                                const ProjectorSetting& setting);

} // namespace kcpp
