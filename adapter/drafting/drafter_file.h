// What drafts for a model, on its way into memory: a second file, the model's own prediction layers, or nothing.
#pragma once

#include "adapter/runner/llama_runner.h"
#include "adapter/runner/model_file.h"

namespace kcpp {

// Any member may throw LoadFailed, LoadCancelled or InvalidArgument. The arguments must outlive it.
class DrafterFile {
  public:
    // Before `target` is measured, since that may have to load and keep more.
    DrafterFile(const LoadOptions& options, ModelFile& target);

    // What it takes beside a target of that capacity.
    MemoryUse measure(const Capacity& capacity);
    // Null if there is nothing to load.
    std::shared_ptr<Drafter> load(const ModelPointer& weights, LlamaRunner& runner, const Capacity& capacity,
                                  ModelFacts& facts);

  private:
    void look_for_own_layers();
    void examine_file();
    void require_same_vocabulary();
    void require_made_for_target();
    int view_size(const Capacity& capacity);
    llama_context_params context_for(const Capacity& capacity);
    std::shared_ptr<Drafter> open(const ModelPointer& weights, LlamaRunner& runner, const Capacity& capacity,
                                  uint64_t spare_ram);
    template <typename Action> auto blaming_file(const Action& action);

    const LoadOptions& options_;
    ModelFile& target_;
    std::unique_ptr<ModelFile> file_;
    common_speculative_type type_ = COMMON_SPECULATIVE_TYPE_NONE;
    std::string problem_; // with the model's own layers
};

} // namespace kcpp
