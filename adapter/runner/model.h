// An open model, whatever computes it.
#pragma once

#include "adapter/cache/cache_options.h"
#include "adapter/drafting/draft_options.h"
#include "adapter/kernels/kernels.h"
#include "adapter/media/media.h"
#include "adapter/runner/load_options.h"
#include "adapter/runner/memory_use.h"
#include "adapter/runner/runner.h"
#include "adapter/runner/state_terms.h"
#include "adapter/runner/vocabulary.h"

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace kcpp {

class Drafter;

// As kcpp_model_options in expose.h.
struct LoadOptions {
    std::string path;
    int context_size = 0;
    int pool_size = 0;
    int parallel_requests = 0;
    int threads = 0;
    Placement placement;
    WeightOptions weights;
    ComputeOptions compute;
    RopeOptions rope;
    MetadataOverrides overrides;
    std::vector<std::string> rpc_hosts;
    bool vocabulary_only = false;
    kernels::InstructionSet kernels = kernels::InstructionSet::avx512; // at most
    bool no_bos_token = false;
    uint64_t available_memory = 0;
    CacheOptions cache;
    MediaOptions media;
    DraftOptions drafts;
    DrafterOptions drafter;
    std::function<bool(float)> on_progress = [](float) { return true; };
};

struct ModelFacts {
    std::string architecture;
    std::string quantization;
    std::string chat_template;
    std::map<std::string, std::string> named_templates; // any others, by name
    std::string devices;
    uint64_t parameters = 0;
    uint64_t weight_bytes = 0;
    uint64_t spare_memory = 0; // bytes of RAM that the model and its pool leave free
    StateTerms state_terms;
    uint64_t state_key = 0; // of those, and of when the model's files were changed
    int trained_context = 0;
    int context_size = 0;
    int parallel_requests = 0;
    int threads = 0;
    int layers = 0;
    int gpu_layers = 0;
    bool is_vocabulary_only = false;
    MemoryEstimate memory;
    std::vector<std::string> notes; // for the user: what had no effect, and what will be slow
};

struct Model {
    ModelFacts facts;
    std::unique_ptr<const Vocabulary> vocabulary;
    std::unique_ptr<Runner> runner;
    std::unique_ptr<const Projector> projector; // null for a model that reads only text
    std::shared_ptr<Drafter> drafter;           // may be null; it is freed before the runner, which it may use
};

// The tests' build of the library links its own definition, which makes a scripted model.
Model load_model(const LoadOptions& options);

} // namespace kcpp
