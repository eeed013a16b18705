// The weights of RWKV-4, from the GGUF file that otherarch makes of it.
#pragma once

#include <ggml-cpp.h>

#include <functional>
#include <string>
#include <vector>

namespace kcpp::rwkv {

struct Norm {
    ggml_tensor* weight;
    ggml_tensor* bias;
};

// A matrix whose input blends each token with the one before it, by `mix`.
struct Projection {
    ggml_tensor* mix;
    ggml_tensor* matrix;
};

struct Layer {
    Norm time_norm;
    Projection key, value, receptance;
    ggml_tensor* first; // what a token's key gains while it is the newest
    ggml_tensor* decay; // what it gains with each later token; negative
    ggml_tensor* output;

    Norm channel_norm;
    Projection channel_key, channel_receptance;
    ggml_tensor* channel_value;
};

class Weights {
  public:
    // Reads and checks the names and shapes only. Throws LoadFailed.
    Weights(std::string path, int vocabulary_size);

    // `packs` lays them out for our kernels. Throws LoadFailed, or LoadCancelled if `on_progress` returns false.
    void load(bool packs, const std::function<bool(float)>& on_progress);

    int width = 0;
    int inner_width = 0;
    int vocabulary = 0;
    int trained_context = 0;
    int64_t bytes = 0;

    ggml_tensor* embedding = nullptr;
    Norm embedding_norm{};
    std::vector<Layer> layers;
    Norm output_norm{};
    ggml_tensor* output = nullptr;

  private:
    int setting(const std::string& name) const;
    ggml_tensor* matrix(const std::string& name, int columns, int rows);
    ggml_tensor* vector(const std::string& name);
    Norm norm(const std::string& name);
    Layer layer(const std::string& prefix);

    std::string path_;
    gguf_context_ptr file_;
    ggml_context_ptr context_;
    std::vector<ggml_tensor*> tensors_;
    std::vector<ggml_backend_buffer_ptr> buffers_;
};

} // namespace kcpp::rwkv
