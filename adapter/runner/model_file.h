// One GGUF model on its way into memory. It is opened without its weights first, to be checked, measured and placed.
#pragma once

#include "adapter/runner/capacity.h"
#include "adapter/runner/llama_backend.h"
#include "adapter/runner/model_parameters.h"

#include <memory>
#include <optional>

namespace kcpp {

using ModelPointer = std::shared_ptr<llama_model>;

// Any member may throw LoadFailed, LoadCancelled or InvalidArgument.
class ModelFile {
  public:
    // `options` gives what all of an engine's models share: threads, kernels, RPC hosts, progress, `weights` and
    // `compute`. It must outlive this; the loaded model needs neither.
    ModelFile(const LoadOptions& options, std::string path, Placement placement, MetadataOverrides overrides = {});

    // To be changed only before anything below is called.
    llama_model_params& parameters() { return parameters_->values; }

    // These three may be called until `fit`.
    void load_prediction_layers();
    // Lets the devices cache experts that are in RAM. Returns the size in force.
    uint64_t cache_experts(uint64_t bytes);
    // Where llama.cpp can, a recurrent state is to be able to lose so many tokens.
    void set_rollback(int tokens) { rollback_ = tokens; }

    // Without weights. It is valid until `fit` or `load`.
    llama_model& dry_model();
    // With overrides applied; empty if there is none. A leading dot stands for the architecture: ".rope.freq_base".
    std::string metadata(std::string key);
    bool has_tensor(const std::string& pattern);
    std::vector<std::string> parts();
    const std::vector<std::string>& overrides() const { return overrides_.entries; }
    int layers(); // the output layer included
    int gpu_layers();

    // For generating, with the placement's cache types and the model's own RoPE.
    llama_context_params context_parameters(const Capacity& capacity);

    // Puts as many layers on the devices as fit beside `reserved`, unless the placement gives a number.
    void fit(const llama_context_params& context, const MemoryUse& reserved = {});
    MemoryUse measure(const llama_context_params& context);
    // As the last `measure` found. A model for embeddings has no memory.
    bool has_memory() const { return has_memory_; }
    bool has_expert_cache() const { return has_expert_cache_; }
    // Call it after `measure`. `spare_ram` is what that leaves free, and decides whether the weights are packed.
    ModelPointer load(int64_t spare_ram);
    // All three, for a second model. It takes the memory that the devices have left.
    ModelPointer fit_and_load(const llama_context_params& context);

    // For the user: what had no effect, and what will be slow.
    std::vector<std::string> notes;

  private:
    void check_overrides(const Overheard& log);
    void apply_expert_options();
    void note_idle_placement();
    void set_gpu_layers(int layers);
    MemoryUse measure_exactly(const llama_context_params& context);
    void require_whole_blocks(llama_context_params context);
    const std::map<std::string, int64_t>& tensor_sizes();
    int64_t lazy_bytes();
    bool choose_packing(int64_t spare_ram);

    const LoadOptions& options_;
    std::string path_;
    Placement placement_;
    MetadataOverrides overrides_;
    std::shared_ptr<ModelParameters> parameters_;
    ModelPointer dry_model_;
    std::optional<std::map<std::string, int64_t>> tensor_sizes_;
    int rollback_ = 0;
    bool is_checked_ = false;
    bool has_memory_ = false;
    bool has_expert_cache_ = false;
    int64_t packable_ = 0; // weights that our kernels would pack, less those in RAM that they would not
};

// A scalar of the file's own metadata, as text; empty if there is none.
std::string metadata_of(const llama_model& model, const std::string& key);
std::string architecture_of(const llama_model& model);

} // namespace kcpp
