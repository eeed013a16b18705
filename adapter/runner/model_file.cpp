// Opening and checking. model_file_memory.cpp has the members that measure and place.
#include "adapter/runner/model_file.h"

#include "adapter/runner/context_parameters.h"
#include "adapter/runner/file_parts.h"
#include "adapter/runner/llama_backend.h"
#include "adapter/runner/llama_runner.h"
#include "adapter/runner/load_errors.h"

#include <llama-ext.h>

#include <algorithm>
#include <array>
#include <regex>

namespace kcpp {
namespace {

ModelPointer open_file(const std::string& path, llama_model_params parameters, std::shared_ptr<ModelParameters> arrays,
                       std::function<bool(float)> on_progress) {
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
    ModelPointer model(llama_model_load_from_file(path.c_str(), parameters),
                       [kept = std::move(arrays)](llama_model* opened) { llama_model_free(opened); });
    if (progress.cancelled) {
        throw LoadCancelled();
    }
    if (!model) {
        throw LoadFailed(explain_load_failure(logged.cause()));
    }
    return model;
}

std::string key_of(const std::string& metadata_override) {
    return metadata_override.substr(0, metadata_override.find('='));
}

} // namespace

std::string metadata_of(const llama_model& model, const std::string& key) {
    std::array<char, 128> value{};
    llama_model_meta_val_str(&model, key.c_str(), value.data(), value.size());
    return value.data();
}

std::string architecture_of(const llama_model& model) {
    return metadata_of(model, "general.architecture");
}

ModelFile::ModelFile(const LoadOptions& options, std::string path, Placement placement, MetadataOverrides overrides)
    : options_(options), path_(std::move(path)), placement_(std::move(placement)), overrides_(std::move(overrides)) {
    require_llama_backend();
    parameters_ = std::make_shared<ModelParameters>(placement_, options.weights, usable_devices(options.rpc_hosts));
    for (const std::string& entry : overrides_.entries) {
        parameters_->add(parse_metadata_override(entry));
    }
}

llama_model& ModelFile::dry_model() {
    while (!dry_model_) {
        llama_model_params parameters = parameters_->values;
        parameters.no_alloc = true;
        parameters.load_mode = LLAMA_LOAD_MODE_NONE;
        const Overheard log;
        const kernels::Scope scope(kernels::best_instruction_set(options_.kernels));
        dry_model_ = open_file(path_, parameters, parameters_, [this](float) { return options_.on_progress(0); });
        if (!std::exchange(is_checked_, true) && !parameters.vocab_only) {
            check_overrides(log);
            note_idle_placement();
            apply_expert_options(); // which may need the model opened again
        }
    }
    return *dry_model_;
}

// llama.cpp passes over an override that is of no use, and only its log tells.
void ModelFile::check_overrides(const Overheard& log) {
    for (const std::string& entry : overrides_.entries) {
        const std::string quoted = "'" + key_of(entry) + "'";
        if (const std::string wanted = log.word_after("override type for key " + quoted + ", expected ");
            !wanted.empty()) {
            throw InvalidArgument("metadata_overrides", key_of(entry) + " has the type " + wanted);
        }
        if (!log.has(quoted + " = ")) {
            notes.push_back("The override of " + key_of(entry) + " has no effect: this model does not read that key.");
        }
    }
    for (const std::string& pattern : parameters_->patterns()) {
        if (!has_tensor(pattern)) {
            notes.push_back("No tensor matches " + pattern + ". --analyze lists their names.");
        }
    }
}

void ModelFile::note_idle_placement() {
    const size_t devices = parameters_->devices().size();
    const auto note_if = [&](bool is_idle, const std::string& flag, const std::string& reason) {
        if (is_idle) {
            notes.push_back(flag + " has no effect " + reason + ".");
        }
    };
    const bool has_experts = llama_model_n_expert(dry_model_.get()) > 0;
    const bool splits_by_layer = placement_.split_mode == SplitMode::layer;
    const std::string no_gpu = "without a GPU";
    note_if(devices < 2 && !placement_.tensor_split.empty(), "--tensor_split", "with fewer than two GPUs");
    note_if(devices == 0 && !splits_by_layer, "--splitmode", no_gpu);
    note_if(devices == 0 && placement_.main_gpu > 0, "--maingpu", no_gpu);
    note_if(devices > 1 && placement_.main_gpu >= 0 && placement_.split_mode != SplitMode::row, "--maingpu",
            "unless --splitmode is none or row");
    note_if(devices == 0 && placement_.cache_in_ram, "--lowvram", no_gpu);
    note_if(devices == 0 && options_.weights.no_host, "--nohost", no_gpu);
    note_if(devices == 0 && options_.compute.no_op_offload, "--noopoffload", no_gpu);
    note_if(placement_.cpu_expert_layers == 0 && placement_.cpu_expert_parts != ExpertParts::all, "--moecpuparts",
            "without --moecpu");
    note_if(placement_.cpu_expert_layers > 0 && (devices == 0 || !has_experts), "--moecpu",
            has_experts ? no_gpu : "on a model without experts");
    note_if(overrides_.active_experts > 0 && !has_experts, "--moeexperts", "on a model without experts");
}

void ModelFile::apply_expert_options() {
    const int experts = llama_model_n_expert(dry_model_.get());
    const int cpu_layers = std::min(placement_.cpu_expert_layers, llama_model_n_layer(dry_model_.get()));
    if (experts == 0 || (cpu_layers <= 0 && overrides_.active_experts <= 0)) {
        return;
    }
    if (overrides_.active_experts > experts) {
        throw InvalidArgument("active_experts", "this model has only " + std::to_string(experts) + " experts");
    }
    if (overrides_.active_experts > 0) {
        overrides_.entries.push_back(architecture_of(*dry_model_) +
                                     ".expert_used_count=int:" + std::to_string(overrides_.active_experts));
        parameters_->add(parse_metadata_override(overrides_.entries.back()));
    }
    if (cpu_layers > 0) {
        parameters_->add(experts_on_cpu(cpu_layers, placement_.cpu_expert_parts));
    }
    dry_model_.reset();
}

std::string ModelFile::metadata(std::string key) {
    key = key.front() == '.' ? architecture_of(dry_model()) + key : key;
    std::string value = metadata_of(dry_model(), key);
    for (const std::string& entry : overrides_.entries) {
        value = key_of(entry) == key ? entry.substr(entry.find(':', key.size()) + 1) : value;
    }
    return value;
}

std::vector<std::string> ModelFile::parts() {
    return parts_of(path_, static_cast<int>(std::strtol(metadata("split.count").c_str(), nullptr, 10)));
}

const std::map<std::string, int64_t>& ModelFile::tensor_sizes() {
    if (!tensor_sizes_) {
        tensor_sizes_ = tensor_sizes_of(parts());
    }
    return *tensor_sizes_;
}

bool ModelFile::has_tensor(const std::string& pattern) {
    const std::regex wanted(pattern);
    return std::any_of(tensor_sizes().begin(), tensor_sizes().end(),
                       [&](const auto& tensor) { return std::regex_search(tensor.first, wanted); });
}

llama_context_params ModelFile::context_parameters(const Capacity& capacity) {
    const MemoryKind kind = memory_kind_of(dry_model());
    llama_context_params parameters = kcpp::context_parameters(options_, placement_, capacity, kind);
    parameters.n_rs_seq = kind == MemoryKind::recurrent ? rollback_ : 0;
    // llama.cpp aborts unless a pass is longer than what can be rolled back.
    parameters.n_ubatch = std::max(parameters.n_ubatch, parameters.n_rs_seq + 2);
    parameters.n_batch = std::max(parameters.n_batch, parameters.n_ubatch);
    return parameters;
}

void ModelFile::load_prediction_layers() {
    parameters().load_mtp = true;
    dry_model_.reset();
}

uint64_t ModelFile::cache_experts(uint64_t bytes) {
    if (bytes == 0 || llama_model_n_expert(&dry_model()) == 0 || parameters_->devices().empty()) {
        return 0;
    }
    parameters().use_extra_bufts = false; // a device could not read packed ones
    dry_model_.reset();
    return bytes;
}

ModelPointer ModelFile::load(int64_t spare_ram) {
    dry_model();
    const bool packs = !parameters().vocab_only && choose_packing(spare_ram);
    dry_model_.reset();
    const kernels::Scope scope(packs ? kernels::best_instruction_set(options_.kernels)
                                     : kernels::InstructionSet::stock);
    const kernels::PackedBuffers packed;
    const Overheard log;
    ModelPointer model = open_file(path_, parameters(), parameters_, options_.on_progress);
    const LoadMode mode = options_.weights.load_mode;
    if ((mode == LoadMode::read_and_locked || mode == LoadMode::mapped_and_locked) &&
        (!packed.lock_in_ram() || log.has("failed to mlock") || log.has("failed to VirtualLock"))) {
        notes.emplace_back("The weights could not be locked in RAM. Raise the limit for that, as with ulimit -l.");
    }
    if (log.has("back to buffered I/O")) {
        notes.emplace_back("This file system has no direct I/O, so the file was read in the usual way.");
    }
    if (options_.weights.lazy_mode == LazyMode::on && !log.has("lazy read enabled")) {
        notes.emplace_back("--lazymode has no effect: this model has no table that can be read on demand.");
    }
    return model;
}

} // namespace kcpp
