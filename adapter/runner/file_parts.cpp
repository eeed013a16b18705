#include "adapter/runner/file_parts.h"

#include "adapter/runner/gguf_header.h"

#include <llama.h>

#include <array>

namespace kcpp {

std::vector<std::string> parts_of(const std::string& first_part, int parts) {
    constexpr size_t longest_path = 4096;
    std::vector<std::string> paths{first_part};
    std::array<char, longest_path> prefix{};
    std::array<char, longest_path> part{};
    if (parts > 1 && llama_split_prefix(prefix.data(), prefix.size(), first_part.c_str(), 0, parts) > 0) {
        for (int index = 1; index < parts; ++index) {
            llama_split_path(part.data(), part.size(), prefix.data(), index, parts);
            paths.emplace_back(part.data());
        }
    }
    return paths;
}

std::map<std::string, int64_t> tensor_sizes_of(const std::vector<std::string>& parts) {
    std::map<std::string, int64_t> sizes;
    for (const std::string& part : parts) {
        const GgufHeader header(part);
        for (const ggml_tensor* tensor : header.tensors()) {
            sizes[tensor->name] = static_cast<int64_t>(ggml_nbytes(tensor));
        }
    }
    return sizes;
}

} // namespace kcpp
