// llama.cpp's parameters for a model, with the arrays that they point into.
#pragma once

#include "adapter/runner/overrides.h"

#include <list>

namespace kcpp {

class ModelParameters {
  public:
    // `usable` is what the placement may choose from. Throws InvalidArgument.
    ModelParameters(const Placement& placement, const WeightOptions& weights, const Devices& usable);
    ModelParameters(const ModelParameters&) = delete;
    ModelParameters& operator=(const ModelParameters&) = delete;

    // Of two that match, the earlier tensor override wins, and the later metadata override.
    void add(const TensorOverride& tensors);
    void add(const llama_model_kv_override& metadata);

    Devices devices() const {
        Devices listed = devices_;
        listed.pop_back();
        return listed;
    }
    const std::list<std::string>& patterns() const { return patterns_; }

    // Lets llama.cpp spread layers and experts so that each device keeps its margin. False, with nothing changed, if
    // it cannot, as when shares or tensors have been placed by hand.
    bool fit(const std::string& path, llama_context_params context, std::vector<size_t> margins);

    llama_model_params values = llama_model_default_params();

  private:
    // Each ends as llama.cpp expects, with an empty entry.
    Devices devices_;
    std::vector<float> shares_;
    std::vector<llama_model_tensor_buft_override> tensors_;
    std::vector<llama_model_kv_override> metadata_;
    std::list<std::string> patterns_;
};

} // namespace kcpp
