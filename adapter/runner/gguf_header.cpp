#include "adapter/runner/gguf_header.h"

#include <cstring>
#include <filesystem>
#include <fstream>

namespace kcpp {

GgufHeader::GgufHeader(std::string path) : path_(std::move(path)) {
    ggml_context* tensors = nullptr;
    file_.reset(gguf_init_from_file(path_.c_str(), {/*no_alloc=*/true, &tensors}));
    if (!file_) {
        throw LoadFailed("it is no GGUF file, or is damaged. Download it again");
    }
    tensors_.reset(tensors);
}

std::string GgufHeader::text(const std::string& key) const {
    const int64_t index = gguf_find_key(file_.get(), key.c_str());
    const bool is_text = index >= 0 && gguf_get_kv_type(file_.get(), index) == GGUF_TYPE_STRING;
    return is_text ? gguf_get_val_str(file_.get(), index) : "";
}

int GgufHeader::number(const std::string& key, int absent) const {
    const int64_t index = gguf_find_key(file_.get(), key.c_str());
    switch (index >= 0 ? gguf_get_kv_type(file_.get(), index) : GGUF_TYPE_COUNT) {
    case GGUF_TYPE_UINT16:
        return gguf_get_val_u16(file_.get(), index);
    case GGUF_TYPE_UINT32:
        return static_cast<int>(gguf_get_val_u32(file_.get(), index));
    default:
        return absent;
    }
}

std::vector<const ggml_tensor*> GgufHeader::tensors() const {
    std::vector<const ggml_tensor*> all;
    all.reserve(gguf_get_n_tensors(file_.get()));
    for (int64_t index = 0; index < gguf_get_n_tensors(file_.get()); ++index) {
        all.push_back(tensor(gguf_get_tensor_name(file_.get(), index)));
    }
    return all;
}

std::vector<uint8_t> GgufHeader::read(const ggml_tensor& tensor) const {
    const size_t offset = gguf_get_data_offset(file_.get()) +
                          gguf_get_tensor_offset(file_.get(), gguf_find_tensor(file_.get(), tensor.name));
    std::ifstream file(std::filesystem::u8path(path_), std::ios::binary | std::ios::ate);
    if (!file || offset + ggml_nbytes(&tensor) > static_cast<size_t>(file.tellg())) {
        throw LoadFailed("it is cut short. Download it again");
    }
    std::vector<uint8_t> bytes(ggml_nbytes(&tensor));
    file.seekg(static_cast<std::streamoff>(offset));
    if (!file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()))) {
        throw LoadFailed("it could not be read to its end");
    }
    return bytes;
}

std::vector<float> row_of(const ggml_tensor& tensor, const std::vector<uint8_t>& bytes, int64_t row) {
    std::vector<float> values(tensor.ne[0]);
    const uint8_t* source = &bytes.at(row * tensor.nb[1]);
    if (tensor.type == GGML_TYPE_F32) {
        std::memcpy(values.data(), source, values.size() * sizeof(float));
    } else if (const ggml_to_float_t widen = ggml_get_type_traits(tensor.type)->to_float) {
        widen(source, values.data(), tensor.ne[0]);
    } else {
        throw LoadFailed("its tensor " + std::string(tensor.name) + " has a type that holds no weights");
    }
    return values;
}

} // namespace kcpp
