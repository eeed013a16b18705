#include "adapter/rwkv/weights.h"

#include "adapter/basics.h"
#include "adapter/kernels/kernels.h"
#include "adapter/kernels/packing.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace kcpp::rwkv {
namespace {

constexpr size_t rows_at_once = 256;
constexpr uint32_t largest_setting = 1U << 24U;

[[noreturn]] void refuse_damaged(const std::string& fault) {
    throw LoadFailed("it is damaged: " + fault + ". Delete it, and convert the original again.");
}

} // namespace

Weights::Weights(std::string path, int vocabulary_size) : vocabulary(vocabulary_size), path_(std::move(path)) {
    ggml_context* context = nullptr;
    file_.reset(gguf_init_from_file(path_.c_str(), {/*no_alloc=*/true, &context}));
    context_.reset(context);
    if (!file_) {
        refuse_damaged("its header cannot be read");
    }
    width = setting("embedding_length");
    inner_width = setting("feed_forward_length");
    trained_context = setting("context_length");
    embedding = matrix("token_embd.weight", width, vocabulary);
    embedding_norm = norm("token_embd_norm");
    for (int index = 0, total = setting("block_count"); index < total; ++index) {
        layers.push_back(layer("blk." + std::to_string(index) + "."));
    }
    output_norm = norm("output_norm");
    output = matrix("output.weight", width, vocabulary);
}

int Weights::setting(const std::string& name) const {
    const int64_t key = gguf_find_key(file_.get(), ("rwkv4." + name).c_str());
    const bool is_number = key >= 0 && gguf_get_kv_type(file_.get(), key) == GGUF_TYPE_UINT32;
    const uint32_t value = is_number ? gguf_get_val_u32(file_.get(), key) : 0;
    if (value == 0 || value > largest_setting) {
        refuse_damaged("it has no valid " + name);
    }
    return static_cast<int>(value);
}

ggml_tensor* Weights::matrix(const std::string& name, int columns, int rows) {
    ggml_tensor* tensor = ggml_get_tensor(context_.get(), name.c_str());
    if (tensor == nullptr || !ggml_is_matrix(tensor) || tensor->ne[0] != columns || tensor->ne[1] != rows) {
        refuse_damaged(name + " is missing or has the wrong shape");
    }
    if (tensor->type != GGML_TYPE_F32 && (rows == 1 || ggml_get_type_traits(tensor->type)->to_float == nullptr)) {
        refuse_damaged(name + " has the type " + ggml_type_name(tensor->type));
    }
    bytes += static_cast<int64_t>(ggml_nbytes(tensor));
    return tensors_.emplace_back(tensor);
}

ggml_tensor* Weights::vector(const std::string& name) {
    return matrix(name, width, 1);
}

Norm Weights::norm(const std::string& name) {
    return {vector(name + ".weight"), vector(name + ".bias")};
}

Layer Weights::layer(const std::string& prefix) {
    const auto projection = [&](const std::string& part, const std::string& name, int rows) {
        return Projection{vector(prefix + part + "lerp_" + name.front() + ".weight"),
                          matrix(prefix + part + name + ".weight", width, rows)};
    };
    return {norm(prefix + "attn_norm"),
            projection("time_mix_", "key", width),
            projection("time_mix_", "value", width),
            projection("time_mix_", "receptance", width),
            vector(prefix + "time_mix_first.weight"),
            vector(prefix + "time_mix_decay.weight"),
            matrix(prefix + "time_mix_output.weight", width, width),
            norm(prefix + "attn_norm_2"),
            projection("channel_mix_", "key", inner_width),
            projection("channel_mix_", "receptance", width),
            matrix(prefix + "channel_mix_value.weight", inner_width, width)};
}

void Weights::load(bool packs, const std::function<bool(float)>& on_progress) {
    std::ifstream file(std::filesystem::u8path(path_), std::ios::binary);
    std::vector<char> run;
    double done = 0;
    for (ggml_tensor* tensor : tensors_) {
        auto* place =
            packs && kernels::can_pack(*tensor) ? kernels::packed_buffer_type() : ggml_backend_cpu_buffer_type();
        ggml_backend_buffer_t buffer =
            ggml_backend_buft_alloc_buffer(place, ggml_backend_buft_get_alloc_size(place, tensor));
        if (buffer == nullptr) {
            throw LoadFailed("its weights do not fit in memory. Choose a smaller model or quantization.");
        }
        buffers_.emplace_back(buffer);
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));

        const size_t offset = gguf_get_tensor_offset(file_.get(), gguf_find_tensor(file_.get(), tensor->name));
        file.seekg(static_cast<std::streamoff>(gguf_get_data_offset(file_.get()) + offset));
        for (size_t at = 0, size = ggml_nbytes(tensor); at < size; at += run.size()) {
            run.resize(std::min(size - at, rows_at_once * tensor->nb[1]));
            if (!file.read(run.data(), static_cast<std::streamsize>(run.size()))) {
                refuse_damaged(std::string("it ends within ") + tensor->name);
            }
            ggml_backend_tensor_set(tensor, run.data(), at, run.size());
        }
        done += static_cast<double>(ggml_nbytes(tensor));
        if (!on_progress(static_cast<float>(done / static_cast<double>(bytes)))) {
            throw LoadCancelled();
        }
    }
    file_.reset();
}

} // namespace kcpp::rwkv
