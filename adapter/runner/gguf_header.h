#pragma once

#include "adapter/basics.h"

#include <ggml-cpp.h>

namespace kcpp {

// A GGUF file's settings and list of tensors, for what llama.cpp's interface does not tell.
class GgufHeader {
  public:
    // Throws LoadFailed.
    explicit GgufHeader(std::string path);

    // Empty, or `absent`, where the key is missing or has another type.
    std::string text(const std::string& key) const;
    int number(const std::string& key, int absent) const;
    bool has_key(const std::string& key) const { return gguf_find_key(file_.get(), key.c_str()) >= 0; }

    // With their shapes and no data. Null if there is none of that name.
    const ggml_tensor* tensor(const std::string& name) const { return ggml_get_tensor(tensors_.get(), name.c_str()); }
    std::vector<const ggml_tensor*> tensors() const;
    // Throws LoadFailed if the file ends too soon.
    std::vector<uint8_t> read(const ggml_tensor& tensor) const;

  private:
    std::string path_;
    gguf_context_ptr file_;
    ggml_context_ptr tensors_;
};

// One row of a tensor's `bytes`, of any type.
std::vector<float> row_of(const ggml_tensor& tensor, const std::vector<uint8_t>& bytes, int64_t row);

} // namespace kcpp
