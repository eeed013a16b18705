// One step of RWKV-4 as a ggml graph. The products take all of a batch's tokens at once. Only the two operations that
// carry a sequence's state go token by token, and they change that state in place.
#pragma once

#include "adapter/rwkv/weights.h"

#include <deque>

namespace kcpp::rwkv {

// All that the model remembers of a sequence.
using Memory = std::vector<float>;

Memory empty_memory(const Weights& weights);

class Graph {
  public:
    // `memories` has an entry for each token: that of its sequence. `outputs` of the tokens get logits.
    Graph(const Weights& weights, std::vector<float*> memories, int outputs);
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;

    ggml_cgraph* nodes = nullptr;
    ggml_tensor* tokens = nullptr;
    ggml_tensor* output_rows = nullptr; // these two are null without outputs
    ggml_tensor* logits = nullptr;

    // What an operation needs to find its part of each token's memory.
    struct Place {
        const std::vector<float*>& memories;
        size_t offset;
        const Layer& layer;
    };

  private:
    ggml_tensor* normalized(ggml_tensor* values, const Norm& norm);
    ggml_tensor* time_mix(ggml_tensor* values, const Layer& layer, size_t offset);
    ggml_tensor* channel_mix(ggml_tensor* values, const Layer& layer, size_t offset);
    Place* place(size_t offset, const Layer& layer);

    std::vector<float*> memories_;
    std::deque<Place> places_;
    ggml_context_ptr context_;
};

} // namespace kcpp::rwkv
