#include "adapter/runner/llama_loader.h"

#include "adapter/runner/capacity.h"
#include "adapter/runner/llama_backend.h"
#include "adapter/runner/llama_runner.h"
#include "adapter/runner/llama_vocabulary.h"
#include "adapter/runner/state_key.h"

#include <fit.h>
#include <llama-ext.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace kcpp {
namespace {

constexpr int batch_size = 512;
// Scoring a prompt takes a row of logits for every token. More rows at once would be little faster, and large.
constexpr uint32_t least_outputs = 64;
constexpr int64_t gpu_margin_bytes = int64_t{1} << 30;
constexpr int64_t packing_margin_bytes = int64_t{512} << 20;

using ModelPointer = std::shared_ptr<llama_model>;

// Model parameters, with the arrays that they point into once layers have been fitted to GPUs.
struct Placement {
    llama_model_params parameters = llama_model_default_params();
    std::vector<float> tensor_split = std::vector<float>(llama_max_devices());
    std::vector<llama_model_tensor_buft_override> overrides =
        std::vector<llama_model_tensor_buft_override>(llama_max_tensor_buft_overrides());
    bool packs_weights = false;
};

std::string architecture_of(const llama_model& model) {
    std::array<char, 128> name{};
    llama_model_meta_val_str(&model, "general.architecture", name.data(), name.size());
    return name.data();
}

// A position past the end of such a table aborts llama.cpp.
bool has_position_table(const llama_model& model) {
    const std::string architecture = architecture_of(model);
    return architecture == "gpt2" || architecture == "starcoder";
}

ModelPointer open_file(const std::string& path, llama_model_params parameters, std::function<bool(float)> on_progress) {
    struct Progress {
        std::function<bool(float)> report;
        bool cancelled = false;
    } progress{std::move(on_progress)};
    parameters.progress_callback_user_data = &progress;
    parameters.progress_callback = [](float fraction, void* user_data) {
        auto& state = *static_cast<Progress*>(user_data);
        state.cancelled = state.cancelled || !state.report(fraction);
        return !state.cancelled;
    };
    const LoggedError logged;
    ModelPointer model(llama_model_load_from_file(path.c_str(), parameters), llama_model_free);
    if (progress.cancelled) {
        throw LoadCancelled();
    }
    if (!model) {
        throw LoadFailed(logged.cause());
    }
    return model;
}

// The model without its weights, to learn its kind and what memory it would take.
ModelPointer open_dry(const LoadOptions& options, llama_model_params parameters) {
    parameters.no_alloc = true;
    parameters.load_mode = LLAMA_LOAD_MODE_NONE;
    return open_file(options.path, parameters, [&](float) { return options.on_progress(0); });
}

void require_text_generator(const llama_model& model) {
    if (llama_model_has_encoder(&model) || !llama_model_has_decoder(&model) || llama_model_is_diffusion(&model)) {
        throw LoadFailed("its architecture, " + architecture_of(model) + ", does not write text token by token");
    }
    if (llama_vocab_type(llama_model_get_vocab(&model)) == LLAMA_VOCAB_TYPE_NONE) {
        throw LoadFailed("it has no vocabulary");
    }
}

llama_context_params context_parameters(const Capacity& capacity, MemoryKind kind, int threads) {
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = capacity.pool_size;
    parameters.n_batch = batch_size;
    parameters.n_ubatch = batch_size;
    parameters.n_seq_max = capacity.sequences + scratch_sequences(kind);
    parameters.n_outputs_max = std::max(parameters.n_seq_max, least_outputs);
    parameters.n_threads = threads;
    parameters.n_threads_batch = threads;
    parameters.kv_unified = true;
    parameters.swa_full = false;
    parameters.no_perf = true;
    return parameters;
}

void fit_layers(const std::string& path, Placement& placement, llama_context_params context) {
    // Fitting swaps llama.cpp's one logger while it runs.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    std::vector<size_t> margins(llama_max_devices(), gpu_margin_bytes);
    // Where nothing fits, the load itself fails next, and with a better reason.
    common_fit_params({path}, &placement.parameters, &context, placement.tensor_split.data(),
                      placement.overrides.data(), margins.data(), context.n_ctx, nullptr, GGML_LOG_LEVEL_ERROR);
}

struct Footprint {
    Bytes used;
    Bytes spare;
    int64_t packable = 0; // weights that our kernels would pack, less those in RAM that they would not
};

// RAM comes first, then each GPU.
Footprint measure(llama_model& dry_model, const Capacity& capacity, uint64_t available_memory) {
    const LoggedError logged;
    const llama_context_ptr context(
        llama_init_from_model(&dry_model, context_parameters(capacity, memory_kind_of(dry_model), 1)));
    if (!context) {
        throw LoadFailed(logged.cause());
    }
    if (llama_get_memory(context.get()) == nullptr) {
        throw LoadFailed("its architecture, " + architecture_of(dry_model) + ", makes embeddings and writes no text");
    }
    Footprint footprint{{0}, {static_cast<int64_t>(available_memory)}};
    for (const auto& row : common_memory_breakdown_rows(context.get())) {
        const auto used = static_cast<int64_t>(row.model + row.context + row.compute);
        if (row.kind == common_memory_breakdown_row::DEVICE) {
            footprint.used.push_back(used);
            footprint.spare.push_back(row.free - used - gpu_margin_bytes);
        } else {
            footprint.used.front() += used;
            footprint.spare.front() -= used;
        }
    }
    for (const auto& [type, bytes] : llama_get_memory_breakdown(context.get())) {
        if (type == kernels::packed_buffer_type()) {
            footprint.packable += static_cast<int64_t>(bytes.model);
        } else if (ggml_backend_buft_is_host(type)) {
            footprint.packable -= static_cast<int64_t>(bytes.model);
        }
    }
    return footprint;
}

// Packed weights replace the mapped file, so they must fit in memory, and be most of the model to be worth that.
void choose_weight_layout(Placement& placement, const Footprint& footprint) {
    const bool packable = footprint.packable > 0;
    // Unlike mapped weights, they cannot give way to what the footprint leaves out: Python, logits, scratch memory.
    const int64_t margin = packable ? packing_margin_bytes + footprint.packable / 16 : 0;
    if (footprint.spare.front() < margin) {
        placement.parameters.use_extra_bufts = false; // nor may llama.cpp repack any
    } else if (packable) {
        placement.packs_weights = true;
        placement.parameters.load_mode = LLAMA_LOAD_MODE_NONE;
    }
}

struct MemoryPlan {
    Capacity capacity;
    uint64_t spare_ram = 0;
};

MemoryPlan plan_memory(const LoadOptions& options, Placement& placement) {
    const kernels::Scope scope(kernels::best_instruction_set(options.kernels));
    ModelPointer dry_model = open_dry(options, placement.parameters);
    require_text_generator(*dry_model);
    const MemoryKind kind = memory_kind_of(*dry_model);
    const Capacity least =
        least_capacity(options, kind, llama_model_n_ctx_train(dry_model.get()), has_position_table(*dry_model));
    if (options.gpu_layers < 0 && llama_model_n_devices(dry_model.get()) > 0) {
        fit_layers(options.path, placement, context_parameters(least, kind, 1));
        dry_model = open_dry(options, placement.parameters);
    }
    const Footprint footprint = measure(*dry_model, least, options.available_memory);
    choose_weight_layout(placement, footprint);
    const Capacity chosen = grow_capacity(least, options, kind, footprint.spare, [&](const Capacity& capacity) {
        return measure(*dry_model, capacity, options.available_memory).used;
    });
    const int64_t spare_ram = measure(*dry_model, chosen, options.available_memory).spare.front();
    return {chosen, static_cast<uint64_t>(std::max<int64_t>(spare_ram, 0))};
}

std::map<std::string, std::string> named_templates_of(const llama_model& model) {
    const std::string prefix = "tokenizer.chat_template.";
    std::map<std::string, std::string> templates;
    for (int index = 0; index < llama_model_meta_count(&model); ++index) {
        char key[256] = "";
        llama_model_meta_key_by_index(&model, index, key, sizeof(key));
        const char* name = key + prefix.size();
        if (const char* source = string_starts_with(key, prefix) ? llama_model_chat_template(&model, name) : nullptr) {
            templates[name] = source;
        }
    }
    return templates;
}

ModelFacts describe(const llama_model& model, const llama_model_params& parameters) {
    ModelFacts facts;
    facts.architecture = architecture_of(model);
    facts.quantization = llama_ftype_name(llama_model_ftype(&model));
    const char* chat_template = llama_model_chat_template(&model, nullptr);
    facts.chat_template = chat_template != nullptr ? chat_template : "";
    facts.named_templates = named_templates_of(model);
    facts.parameters = llama_model_n_params(&model);
    facts.weight_bytes = llama_model_size(&model);
    facts.trained_context = llama_model_n_ctx_train(&model);
    facts.layers = llama_model_n_layer(&model) + 1;

    const int gpus = llama_model_n_devices(&model);
    if (gpus > 0) {
        facts.gpu_layers = parameters.n_gpu_layers < 0 ? facts.layers : std::min(parameters.n_gpu_layers, facts.layers);
    }
    std::vector<std::string> devices;
    for (int index = 0; index < gpus && facts.gpu_layers > 0; ++index) {
        devices.emplace_back(ggml_backend_dev_description(llama_model_get_device(&model, index)));
    }
    if (facts.gpu_layers < facts.layers) {
        auto* cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
        devices.push_back(string_strip(ggml_backend_dev_description(cpu)));
    }
    facts.devices = string_join(devices, ", ");
    return facts;
}

} // namespace

Model load_llama_model(const LoadOptions& options) {
    require_llama_backend();
    Placement placement;
    placement.parameters.n_gpu_layers = options.gpu_layers;
    const auto [capacity, spare_ram] = plan_memory(options, placement);
    const int threads = options.threads > 0 ? options.threads : common_cpu_get_num_math();
    const auto instruction_set = kernels::best_instruction_set(options.kernels);
    const kernels::Scope packing(placement.packs_weights ? instruction_set : kernels::InstructionSet::stock);
    const ModelPointer weights = open_file(options.path, placement.parameters, options.on_progress);

    Model model;
    model.facts = describe(*weights, placement.parameters);
    model.facts.context_size = capacity.context_size;
    model.facts.parallel_requests = capacity.parallel_requests;
    model.facts.threads = threads;
    model.facts.spare_memory = spare_ram;
    const llama_context_params parameters = context_parameters(capacity, memory_kind_of(*weights), threads);
    model.facts.state_key = state_key_of(options.path, *weights, parameters);
    model.vocabulary = std::make_unique<LlamaVocabulary>(weights);
    model.runner = std::make_unique<LlamaRunner>(weights, parameters, instruction_set);
    return model;
}

} // namespace kcpp
