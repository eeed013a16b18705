// The small operations that every layer has. In writing they are cheaper than the barriers that they save.
#include "adapter/kernels/step.h"

namespace kcpp::kernels {
namespace {

template <typename Work> void each_row(Worker& worker, const ggml_tensor& tensor, Work work) {
    const Range mine = worker.member.part_of(ggml_nrows(&tensor));
    for (int64_t row = mine.begin; row < mine.end; ++row) {
        work(row);
    }
}

template <auto routine> void normalize(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const float* weights = step.nodes == 2 ? row_at<float>(*step.result->src[1], 0) : nullptr;
    each_row(worker, node, [&](int64_t row) {
        (worker.routines.*routine)(nth_row<float>(*node.src[0], row), weights, float_parameter(node, 0),
                                   nth_row<float>(*step.result, row), node.ne[0]);
    });
}

void activate(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    each_row(worker, node, [&](int64_t row) {
        worker.routines.gelu(nth_row<float>(*node.src[0], row), nth_row<float>(node, row), node.ne[0]);
    });
}

template <auto routine> void combine(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const bool repeats = ggml_is_vector(node.src[1]);
    each_row(worker, node, [&](int64_t row) {
        (worker.routines.*routine)(nth_row<float>(*node.src[0], row), nth_row<float>(*node.src[1], repeats ? 0 : row),
                                   nth_row<float>(node, row), node.ne[0]);
    });
}

void transform(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    each_row(worker, node, [&](int64_t row) {
        std::memmove(nth_row(node, row), nth_row(*node.src[1], row), node.ne[0] * sizeof(float));
        worker.routines.hadamard(nth_row<float>(node, row), node.ne[0]);
    });
}

void store_rows(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const ggml_from_float_t convert = worker.module.traits(node.type)->from_float;
    each_row(worker, *node.src[0], [&](int64_t row) {
        const int64_t target = row_at<int64_t>(*node.src[1], 0)[row];
        GGML_ASSERT(target >= 0 && target < node.ne[1]);
        convert(row_at<float>(*node.src[0], row), row_at(node, target), node.ne[0]);
    });
}

bool is_float_pair(const ggml_tensor& node) {
    return has_float_rows(&node) && has_float_rows(node.src[0]) && has_float_rows(node.src[1]) &&
           node.src[1]->ne[0] == node.ne[0] && (ggml_is_vector(node.src[1]) || ggml_are_same_shape(node.src[1], &node));
}

// The product must overwrite the norm: that shows that nothing else reads it, and that the input's rows are safe.
bool scales_in_place(const ggml_tensor& node, const ggml_tensor& norm) {
    return node.op == GGML_OP_MUL && node.src[0] == &norm && node.data == norm.data && is_float_pair(node) &&
           ggml_is_vector(node.src[1]) && node.src[1] != &norm;
}

bool stores_in_cache(const ggml_tensor& node) {
    return (node.type == GGML_TYPE_F16 || node.type == GGML_TYPE_Q8_0) && has_float_rows(node.src[0]) &&
           ggml_is_matrix(node.src[0]) && node.src[1]->type == GGML_TYPE_I64 && ggml_is_contiguous(node.src[1]);
}

} // namespace

int64_t hadamard_size_of(const ggml_tensor& node) {
    const int64_t size = node.ne[0];
    const bool hinted = node.op == GGML_OP_MUL_MAT && node.op_params[1] == GGML_HINT_SRC0_IS_HADAMARD;
    return hinted && has_float_rows(node.src[1]) && size == node.src[1]->ne[0] && size >= most_lanes &&
                   (size & (size - 1)) == 0
               ? size
               : 0;
}

std::optional<Step> plan_row_operation(const Upcoming& next) {
    ggml_tensor& node = *next.nodes[0];
    Step step{nullptr, &node, &node};
    if ((node.op == GGML_OP_RMS_NORM || node.op == GGML_OP_NORM) && has_float_rows(node.src[0])) {
        step.run = node.op == GGML_OP_NORM ? normalize<&Routines::standardize> : normalize<&Routines::normalize>;
        if (next.count > 1 && scales_in_place(*next.nodes[1], node)) {
            step.result = next.nodes[1];
            step.nodes = 2;
        }
    } else if (node.op == GGML_OP_UNARY && ggml_get_unary_op(&node) == GGML_UNARY_OP_GELU &&
               has_float_rows(node.src[0]) && has_float_rows(&node)) {
        step.run = activate;
    } else if (node.op == GGML_OP_ADD && is_float_pair(node)) {
        step.run = combine<&Routines::add>;
    } else if (node.op == GGML_OP_GLU && ggml_get_glu_op(&node) == GGML_GLU_OP_SWIGLU && is_float_pair(node)) {
        step.run = combine<&Routines::swiglu>;
    } else if (node.op == GGML_OP_SET_ROWS && stores_in_cache(node)) {
        step.run = store_rows;
    } else if (hadamard_size_of(node) > 0) {
        step.run = transform;
    } else {
        return std::nullopt;
    }
    step.alone = is_small(node.op == GGML_OP_SET_ROWS ? *node.src[0] : node);
    return step;
}

} // namespace kcpp::kernels
