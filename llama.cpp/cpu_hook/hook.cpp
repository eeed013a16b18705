// Compiled into each CPU module, where the list of extra buffer types is within reach.
#include "hook.h"

#include <traits.h>

#include <utility>

const kcpp_cpu_hooks* kcpp_cpu_installed = nullptr;

namespace {

class PackedWeights final : public ggml::cpu::extra_buffer_type {
    bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* node) override {
        return kcpp_cpu_installed->supports(node);
    }
    // The hooks take a whole graph, never a single node.
    ggml::cpu::tensor_traits* get_tensor_traits(const ggml_tensor* /*node*/) override { return nullptr; }
};

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    if (buffer == nullptr) {
        return nullptr;
    }
    const ggml_backend_buffer_i plain = buffer->iface;
    buffer->buft = type;
    buffer->iface = {};
    buffer->iface.free_buffer = plain.free_buffer;
    buffer->iface.get_base = plain.get_base;
    buffer->iface.clear = plain.clear;
    buffer->iface.set_tensor = [](ggml_backend_buffer_t, ggml_tensor* tensor, const void* data, size_t offset,
                                  size_t bytes) { kcpp_cpu_installed->write(tensor, data, offset, bytes); };
    buffer->iface.get_tensor = [](ggml_backend_buffer_t, const ggml_tensor* tensor, void* data, size_t offset,
                                  size_t bytes) { kcpp_cpu_installed->read(tensor, data, offset, bytes); };
    return buffer;
}

void yarn_ramp(const ggml_tensor* rope, float ramp[2]) {
    ggml_rope_yarn_corr_dims(rope->op_params[1], rope->op_params[4], ggml_get_op_params_f32(rope, 5),
                             ggml_get_op_params_f32(rope, 9), ggml_get_op_params_f32(rope, 10),
                             ggml_rope_get_truncate(rope), ramp);
}

} // namespace

const kcpp_cpu_module* kcpp_cpu_install(const kcpp_cpu_hooks* hooks) {
    static PackedWeights weights;
    static ggml_backend_buffer_type type{};
    static const kcpp_cpu_module module{&type, ggml_get_type_traits_cpu, ggml_node_get_use_count, yarn_ramp};

    if (std::exchange(kcpp_cpu_installed, hooks) != nullptr) {
        return &module;
    }
    type.iface.get_name = [](ggml_backend_buffer_type_t) { return "CPU_PACKED"; };
    type.iface.alloc_buffer = allocate;
    type.iface.get_alignment = [](ggml_backend_buffer_type_t) { return size_t{64}; };
    type.iface.get_alloc_size = [](ggml_backend_buffer_type_t, const ggml_tensor* tensor) {
        return kcpp_cpu_installed->stored_size(tensor);
    };
    type.device = ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0);
    type.context = static_cast<ggml::cpu::extra_buffer_type*>(&weights);

    auto& types = ggml_backend_cpu_get_extra_buffer_types();
    types.insert(types.begin(), &type);
    return &module;
}
