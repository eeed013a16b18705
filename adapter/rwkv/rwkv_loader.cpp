#include "adapter/rwkv/rwkv_loader.h"

#include "adapter/runner/absent_runner.h"
#include "adapter/runner/llama_vocabulary.h"
#include "adapter/runner/model_facts.h"
#include "adapter/runner/model_file.h"
#include "adapter/runner/state_key.h"
#include "adapter/rwkv/rwkv_runner.h"

#include <common.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace kcpp::rwkv {
namespace {

constexpr int usual_batch_size = 256;
constexpr int least_outputs = 64;

// llama.cpp reads a vocabulary only from a file of an architecture that it knows.
ModelPointer open_vocabulary(const LoadOptions& options) {
    Placement nowhere;
    nowhere.devices = {"none"};
    ModelFile file(options, options.path, nowhere, {{"general.architecture=str:rwkv6"}});
    file.parameters().vocab_only = true;
    return file.load(0);
}

int size_of(const ModelPointer& vocabulary) {
    return llama_vocab_n_tokens(llama_model_get_vocab(vocabulary.get()));
}

struct Plan {
    Capacity capacity;
    MemoryShape shape;
    MemoryEstimate estimate;
};

Plan plan_for(const LoadOptions& options, const Weights& weights) {
    constexpr MemoryKind kind = MemoryKind::recurrent;
    const auto state_bytes = static_cast<int64_t>(empty_memory(weights).size() * sizeof(float));
    const auto states = [&](const Capacity& capacity) { return Bytes{capacity.sequences * state_bytes}; };
    const Capacity least = least_capacity(options, kind, weights.trained_context, false);

    Plan plan;
    PlaceUse& use = plan.estimate.use[ram];
    use.available = static_cast<int64_t>(options.available_memory);
    use.weights = weights.bytes;
    use.context = states(least).front();
    plan.capacity = grow_capacity(least, options, kind, {use.spare()}, states);
    use.context = states(plan.capacity).front();

    MemoryShape& shape = plan.shape;
    shape.kind = kind;
    shape.sequences = plan.capacity.sequences;
    // Tokens take no room, so each sequence may have a whole context.
    const int64_t all_contexts = int64_t{least.context_size} * shape.sequences;
    shape.cells =
        options.pool_size > 0 ? options.pool_size : static_cast<int>(std::min<int64_t>(all_contexts, 1 << 30));
    shape.cell_bytes = static_cast<double>(use.context) / shape.cells;
    shape.batch_size =
        std::max(options.compute.batch_size > 0 ? options.compute.batch_size : usual_batch_size, shape.sequences);
    shape.outputs = std::min(std::max(shape.sequences, least_outputs), shape.batch_size);
    constexpr int64_t vectors_in_use = 8;
    const int64_t for_each_token = (vectors_in_use * weights.width) + weights.inner_width;
    use.compute =
        ((shape.batch_size * for_each_token) + (int64_t{shape.outputs} * weights.vocabulary)) * int64_t{sizeof(float)};

    plan.estimate.context_size = least.context_size;
    plan.estimate.pool_size = shape.cells;
    plan.estimate.layers = count(weights.layers) + 1;
    if (!options.weights.no_memory_check && use.available > 0 && use.spare() < 0) {
        plan.estimate.problem = "it needs " + size_text(use.total()) + " of RAM with any context, and " +
                                size_text(use.available) + " is free. Choose a smaller model or quantization.";
    }
    return plan;
}

void refuse_companions(const LoadOptions& options) {
    if (!options.media.projector.empty() && !options.media.is_optional) {
        throw LoadFailed("RWKV-4 takes no images or audio. Leave out --mmproj.");
    }
    if (!options.drafter.path.empty()) {
        throw LoadFailed("RWKV-4 takes no draft model. Leave out --draftmodel.");
    }
}

std::vector<std::string> notes_on(const LoadOptions& options) {
    std::vector<std::string> notes = tune_process(options.compute);
    const Placement& placement = options.placement;
    if (placement.gpu_layers > 0 || !options.rpc_hosts.empty() || !placement.tensor_split.empty()) {
        notes.emplace_back("RWKV-4 runs on this computer's CPU only.");
    }
    const RopeOptions& rope = options.rope;
    const bool changes_rope =
        rope.base != 0 || rope.scale != 0 || rope.native_context != 0 || rope.scaling != RopeScaling::from_model;
    const auto is_unusual = [](const std::string& cache_type) { return !cache_type.empty() && cache_type != "f16"; };
    if (changes_rope || !options.overrides.entries.empty() || is_unusual(placement.key_cache_type) ||
        is_unusual(placement.value_cache_type)) {
        notes.emplace_back("Overrides, RoPE settings and cache types have no effect on RWKV-4.");
    }
    if (options.compute.batch_threads > 0 || options.compute.micro_batch_size > 0 || options.weights.check_tensors) {
        notes.emplace_back("--blasthreads, --ubatchsize and --checktensors have no effect on RWKV-4.");
    }
    if (const LoadMode mode = options.weights.load_mode; mode != LoadMode::automatic && mode != LoadMode::read) {
        notes.emplace_back("RWKV-4's weights are always read into RAM, and are not mapped or locked.");
    }
    return notes;
}

} // namespace

bool is_rwkv_file(const std::string& path) {
    using std::string_view_literals::operator""sv;
    // GGUF's writers put this key first. Parsing a whole header would slow every other model's start.
    constexpr auto entry = "general.architecture\x08\0\0\0\x05\0\0\0\0\0\0\0rwkv4"sv;
    constexpr size_t offset = 32;
    std::string start(offset + entry.size(), '\0');
    std::ifstream file(std::filesystem::u8path(path), std::ios::binary);
    return file.read(start.data(), count(start)) && start.substr(offset) == entry;
}

MemoryEstimate estimate_rwkv_model(const LoadOptions& options) {
    return plan_for(options, Weights(options.path, size_of(open_vocabulary(options)))).estimate;
}

Model load_rwkv_model(const LoadOptions& options) {
    refuse_companions(options);
    const ModelPointer vocabulary = open_vocabulary(options);
    Weights weights(options.path, size_of(vocabulary));
    const Plan plan = plan_for(options, weights);

    Model model;
    model.vocabulary = std::make_unique<LlamaVocabulary>(vocabulary);
    ModelFacts& facts = model.facts = facts_of(*vocabulary, 0);
    facts.trained_context = weights.trained_context;
    facts.context_size = plan.capacity.context_size;
    facts.layers = plan.estimate.layers;
    facts.is_vocabulary_only = options.vocabulary_only;
    if (options.vocabulary_only) {
        model.runner = std::make_unique<AbsentRunner>();
        return model;
    }
    if (!plan.estimate.problem.empty()) {
        throw LoadFailed(plan.estimate.problem);
    }
    facts.parallel_requests = plan.capacity.parallel_requests;
    facts.threads = options.threads > 0 ? options.threads : common_cpu_get_num_math();
    facts.spare_memory = std::max<int64_t>(plan.estimate.use.at(ram).spare(), 0);
    facts.memory = plan.estimate;
    facts.notes = notes_on(options);
    describe_states(facts, options.path, *vocabulary, llama_context_default_params());

    const auto instruction_set = kernels::best_instruction_set(options.kernels);
    weights.load(instruction_set != kernels::InstructionSet::stock && !options.weights.no_repack, options.on_progress);
    model.runner = std::make_unique<RwkvRunner>(std::move(weights), plan.shape, Cpu(facts.threads, instruction_set));
    return model;
}

} // namespace kcpp::rwkv
