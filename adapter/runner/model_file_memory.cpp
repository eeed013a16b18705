// The members of ModelFile that measure and place.
#include "adapter/runner/load_errors.h"
#include "adapter/runner/model_file.h"

#include <fit.h>
#include <llama-cpp.h>
#include <llama-ext.h>

#include <algorithm>

namespace kcpp {
namespace {

constexpr int64_t packing_margin_bytes = int64_t{512} << 20;
// Even a dry context takes real memory for each cell, so larger pools are worked out from two of up to this size.
constexpr uint32_t largest_measured_pool = 1 << 18;

int64_t total_at(const MemoryUse& use, const std::string& place) {
    const auto found = use.find(place);
    return found != use.end() ? found->second.total() : 0;
}

} // namespace

int ModelFile::layers() {
    return llama_model_n_layer(&dry_model()) + 1;
}

int ModelFile::gpu_layers() {
    if (parameters_->devices().empty()) {
        return 0;
    }
    return parameters().n_gpu_layers < 0 ? layers() : std::min(parameters().n_gpu_layers, layers());
}

void ModelFile::set_gpu_layers(int layers) {
    parameters().n_gpu_layers = layers;
    dry_model_.reset();
}

void ModelFile::fit(const llama_context_params& context, const MemoryUse& reserved) {
    if (parameters().n_gpu_layers >= 0 || parameters_->devices().empty()) {
        return;
    }
    const auto margin_at = [&](const std::string& place) {
        return placement_.fit_margin_bytes + total_at(reserved, place);
    };
    const auto fits = [&] {
        const MemoryUse use = measure(context);
        return std::all_of(use.begin(), use.end(), [&](const auto& entry) {
            const auto& [place, used] = entry;
            return place == ram || used.available == 0 || used.weights == 0 || used.spare() >= margin_at(place);
        });
    };
    if (fits()) {
        return;
    }
    std::vector<size_t> margins;
    for (ggml_backend_dev_t device : parameters_->devices()) {
        margins.push_back(static_cast<size_t>(margin_at(place_of(device))));
    }
    if (context.n_ctx <= 4 * largest_measured_pool && parameters_->fit(path_, context, margins)) {
        dry_model_.reset();
        return;
    }
    // What was placed by hand stays, and only the number of layers gives way.
    int fitting = 0;
    for (int too_many = layers(); too_many - fitting > 1;) {
        const int middle = (fitting + too_many) / 2;
        set_gpu_layers(middle);
        (fits() ? fitting : too_many) = middle;
    }
    set_gpu_layers(fitting);
}

MemoryUse ModelFile::measure(const llama_context_params& context) {
    if (context.n_ctx <= largest_measured_pool) {
        return measure_exactly(context);
    }
    llama_context_params smaller = context;
    smaller.n_ctx = largest_measured_pool / 2;
    MemoryUse half = measure_exactly(smaller);
    smaller.n_ctx = largest_measured_pool;
    MemoryUse use = measure_exactly(smaller);
    const double steps = 2.0 * (context.n_ctx - largest_measured_pool) / largest_measured_pool;
    for (auto& [place, used] : use) {
        for (const auto part : {&PlaceUse::context, &PlaceUse::compute}) {
            const int64_t step = std::max<int64_t>(used.*part - half[place].*part, 0);
            used.*part += static_cast<int64_t>(steps * static_cast<double>(step));
        }
    }
    return use;
}

// Without flash attention, llama.cpp takes quantized keys whose blocks span two heads, and computes nonsense.
void ModelFile::require_whole_blocks(llama_context_params context) {
    if (context.flash_attn_type == LLAMA_FLASH_ATTN_TYPE_DISABLED && ggml_is_quantized(context.type_k)) {
        context.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_AUTO;
        context.n_ctx = context.n_batch;
        measure_exactly(context);
    }
}

// What stays on the disk, by llama.cpp's rule. Its own figures count that as resident.
int64_t ModelFile::lazy_bytes() {
    constexpr int64_t least_automatic = int64_t{4} << 30;
    const LazyMode mode = options_.weights.lazy_mode;
    const Devices devices = parameters_->devices();
    const bool all_map = std::all_of(devices.begin(), devices.end(), [](ggml_backend_dev_t device) {
        ggml_backend_dev_props properties{};
        ggml_backend_dev_get_props(device, &properties);
        return properties.caps.mmap_support;
    });
    const bool may_be_automatic =
        mode == LazyMode::automatic && all_map && llama_model_size(&dry_model()) > least_automatic;
    if ((mode != LazyMode::on && !may_be_automatic) || architecture_of(dry_model()) == "gemma3n") {
        return 0;
    }
    const auto table = tensor_sizes().find("per_layer_token_embd.weight");
    return table != tensor_sizes().end() && (mode == LazyMode::on || table->second > least_automatic) ? table->second
                                                                                                      : 0;
}

MemoryUse ModelFile::measure_exactly(const llama_context_params& context) {
    llama_model& model = dry_model();
    llama_context_params parameters = context;
    parameters.n_threads = parameters.n_threads_batch = 1;
    const kernels::Scope scope(kernels::best_instruction_set(options_.kernels));
    require_whole_blocks(parameters);
    const LoggedError logged;
    const Overheard log;
    const llama_context_ptr dry_context(llama_init_from_model(&model, parameters));
    if (!dry_context) {
        throw LoadFailed(explain_load_failure(logged.cause()));
    }
    has_expert_cache_ = context.moe_cache_size > 0 && !log.has("MoE cache is disabled");
    has_memory_ = llama_get_memory(dry_context.get()) != nullptr;
    MemoryUse use;
    use[ram].available = static_cast<int64_t>(options_.available_memory);
    for (const auto& row : common_memory_breakdown_rows(dry_context.get())) {
        const bool is_device = row.kind == common_memory_breakdown_row::DEVICE;
        PlaceUse& place = use[is_device ? row.name : ram];
        place.weights += static_cast<int64_t>(row.model);
        place.context += static_cast<int64_t>(row.context);
        place.compute += static_cast<int64_t>(row.compute);
        if (is_device) {
            place.available = row.free;
            place.description = row.description;
        }
    }
    use[ram].weights -= lazy_bytes();
    packable_ = lazy_bytes();
    for (const auto& [type, bytes] : llama_get_memory_breakdown(dry_context.get())) {
        if (type == kernels::packed_buffer_type()) {
            packable_ += static_cast<int64_t>(bytes.model);
        } else if (ggml_backend_buft_is_host(type)) {
            packable_ -= static_cast<int64_t>(bytes.model);
        }
    }
    return use;
}

// Packed weights replace the mapped file, so they must fit in memory, and be most of the model to be worth that.
bool ModelFile::choose_packing(int64_t spare_ram) {
    const LoadMode mode = options_.weights.load_mode;
    const bool must_map = mode == LoadMode::mapped || mode == LoadMode::mapped_and_locked;
    const bool may_map = must_map || mode == LoadMode::automatic;
    // Unlike mapped weights, they cannot give way to what the footprint leaves out: Python, logits, scratch memory.
    const bool is_tight = may_map && spare_ram < (packable_ > 0 ? packing_margin_bytes + packable_ / 16 : 0);
    if (is_tight) {
        parameters().use_extra_bufts = false; // nor may llama.cpp repack any
    }
    std::string reason;
    if (options_.weights.no_repack) {
        reason = "--norepack is given";
    } else if (packable_ <= 0) {
        reason = "kcpp's own take Q8_0, Q4_0, Q4_K, Q5_K and Q6_K, and most of these weights have another type";
    } else if (must_map) {
        reason = "the weights stay mapped, as --usemmap asks";
    } else if (may_map && options_.compute.numa != Numa::off && has_numa_nodes()) {
        reason = "the weights stay mapped, so that --numa can spread them";
        parameters().use_extra_bufts = false;
    } else if (is_tight) {
        reason = "the weights stay mapped, since little memory is spare. --nommap packs them all the same";
    } else {
        parameters().load_mode = mode == LoadMode::automatic ? LLAMA_LOAD_MODE_NONE : parameters().load_mode;
        return true;
    }
    const bool has_kernels = kernels::best_instruction_set(options_.kernels) != kernels::InstructionSet::stock;
    if (has_kernels && (packable_ > 0 || parameters_->devices().empty())) {
        notes.push_back("Matrix products use llama.cpp's kernels: " + reason + ".");
    }
    return false;
}

ModelPointer ModelFile::fit_and_load(const llama_context_params& context) {
    fit(context);
    return load(measure(context).at(ram).spare());
}

} // namespace kcpp
