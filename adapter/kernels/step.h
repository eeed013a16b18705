// A graph is planned as steps, each of one node or of a few that are computed together.
#pragma once

#include "adapter/kernels/team.h"
#include "llama.cpp/cpu_hook/hook.h"

#include <cstring>
#include <optional>

namespace kcpp::kernels {

struct Worker {
    Member& member;
    const Routines& routines;
    const kcpp_cpu_module& module;
    const kcpp_cpu_thread& stock;
    int planned_threads; // OpenMP may give fewer
    Scratch shared;
    Scratch own;
};

struct Step {
    void (*run)(Worker& worker, const Step& step) = nullptr;
    ggml_tensor* node = nullptr;   // the one that says what to compute
    ggml_tensor* result = nullptr; // the last one
    int nodes = 1;
    int64_t shared_bytes = 0;
    int64_t own_bytes = 0;
    // Too small to share: one thread does it, and does the next such step without waiting for the others.
    bool alone = false;
    // A product whose inputs are still in the shared scratch, as the product before it left them.
    bool inputs_ready = false;
    // A shift of keys that the cache holds under a Hadamard transform of this size.
    int64_t hadamard_size = 0;
};

// The nodes that compute something, from the one being planned to the graph's end.
struct Upcoming {
    const ggml_cgraph* graph;
    ggml_tensor* const* nodes;
    const int* indices;
    int count;
    int threads;
    const kcpp_cpu_module& module;
};

// Each gives nothing unless it has a kernel for what comes next.
std::optional<Step> plan_product(const Upcoming& next);
std::optional<Step> plan_unpacking(const Upcoming& next);
std::optional<Step> plan_attention(const Upcoming& next);
std::optional<Step> plan_rotation(const Upcoming& next);
std::optional<Step> plan_row_operation(const Upcoming& next);

// Whether a node with packed weights has a kernel of its own.
bool is_packed_product(const ggml_tensor& node);
bool is_packed_lookup(const ggml_tensor& node);
bool have_same_inputs(const ggml_tensor& product, const ggml_tensor& other);

// The size of the transform that a node stands for, or 0.
int64_t hadamard_size_of(const ggml_tensor& node);

// `Buffers` takes its arrays from a shared and an own scratch, in its constructor.
template <typename Buffers> Step step_with(void (*run)(Worker&, const Step&), ggml_tensor* node, int threads) {
    Scratch shared;
    Scratch own;
    const Buffers counted(*node, threads, shared, own);
    return {run, node, node, 1, shared.used(), own.used()};
}

inline bool is_small(const ggml_tensor& node) {
    return ggml_nelements(&node) <= 4096;
}

inline bool has_float_rows(const ggml_tensor* tensor) {
    return tensor != nullptr && tensor->type == GGML_TYPE_F32 && tensor->nb[0] == sizeof(float);
}

inline float float_parameter(const ggml_tensor& node, int index) {
    float value = 0;
    std::memcpy(&value, &node.op_params[index], sizeof value);
    return value;
}

template <typename Value = uint8_t>
Value* row_at(const ggml_tensor& tensor, int64_t i1, int64_t i2 = 0, int64_t i3 = 0) {
    return reinterpret_cast<Value*>(static_cast<uint8_t*>(tensor.data) + i1 * tensor.nb[1] + i2 * tensor.nb[2] +
                                    i3 * tensor.nb[3]);
}

// Counts rows through all dimensions.
template <typename Value = uint8_t> Value* nth_row(const ggml_tensor& tensor, int64_t row) {
    if (row < tensor.ne[1]) {
        return row_at<Value>(tensor, row);
    }
    const int64_t matrix = row / tensor.ne[1];
    return row_at<Value>(tensor, row % tensor.ne[1], matrix % tensor.ne[2], matrix / tensor.ne[2]);
}

} // namespace kcpp::kernels
