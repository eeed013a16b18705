// The driver of every quantized product, with or without experts.
#include "adapter/kernels/packing.h"
#include "adapter/kernels/step.h"

#include <algorithm>

namespace kcpp::kernels {
namespace {

// Their sums for one panel stay in the first-level cache, and decoding the weights is small beside them.
constexpr int64_t most_tokens = 72;
constexpr int64_t groups_at_once = 16;

struct Slot {
    const float* input;
    float* output;
};

// Slots that pass one matrix together.
struct Batch {
    int64_t matrix;
    int64_t first;
    int64_t count;
};

struct Buffers {
    Buffers(const ggml_tensor& node, int /*threads*/, Scratch& shared, Scratch& own)
        : groups(node.src[0]->ne[0] / group_size), inputs(shared.take<InputGroup>(ggml_nrows(&node) * groups)),
          slots(own.take<Slot>(ggml_nrows(&node))), ends(own.take<int64_t>(node.src[0]->ne[2] + 1)),
          batches(own.take<Batch>(ggml_nrows(&node) / most_tokens + node.src[0]->ne[2])),
          sums(own.take<float>(most_tokens * panel_rows)) {}

    int64_t groups;
    InputGroup* inputs;
    Slot* slots;
    int64_t* ends;
    Batch* batches;
    float* sums;
};

// Calls `visit` for each row of the result, with its matrix; a negative one means a row of zeros.
template <typename Visit> void each_slot(const ggml_tensor& node, Visit visit) {
    const ggml_tensor& inputs = *node.src[1];
    for (int64_t i3 = 0; i3 < node.ne[3]; ++i3) {
        for (int64_t i2 = 0; i2 < node.ne[2]; ++i2) {
            for (int64_t i1 = 0; i1 < node.ne[1]; ++i1) {
                int64_t matrix = i2 / (node.op == GGML_OP_MUL_MAT ? node.ne[2] / node.src[0]->ne[2] : 1);
                if (node.op == GGML_OP_MUL_MAT_ID) {
                    matrix = *reinterpret_cast<const int32_t*>(row_at(*node.src[2], i2) + i1 * node.src[2]->nb[0]);
                    GGML_ASSERT(matrix < node.src[0]->ne[2]);
                }
                visit(matrix, Slot{row_at<float>(inputs, i1 % inputs.ne[1], i2, i3), row_at<float>(node, i1, i2, i3)});
            }
        }
    }
}

// Every thread sorts for itself, which is quicker than waiting for one. Returns the number of batches.
int64_t sort_into_batches(const ggml_tensor& node, const Buffers& buffers, bool clears) {
    const int64_t matrices = node.src[0]->ne[2];
    int64_t* ends = buffers.ends;
    std::fill_n(ends, matrices + 1, 0);
    each_slot(node, [&](int64_t matrix, Slot slot) {
        if (matrix >= 0) {
            ++ends[matrix + 1];
        } else if (clears) {
            std::fill_n(slot.output, node.ne[0], 0.0F);
        }
    });
    int64_t batches = 0;
    for (int64_t matrix = 0; matrix < matrices; ++matrix) {
        const int64_t count = ends[matrix + 1];
        const int64_t parts = divide_up(count, most_tokens);
        for (int64_t part = 0; part < parts; ++part) {
            const int64_t first = count * part / parts;
            buffers.batches[batches++] = {matrix, ends[matrix] + first, count * (part + 1) / parts - first};
        }
        ends[matrix + 1] += ends[matrix];
    }
    each_slot(node, [&](int64_t matrix, Slot slot) {
        if (matrix >= 0) {
            buffers.slots[ends[matrix]++] = slot;
        }
    });
    return batches;
}

void quantize_inputs(Worker& worker, const ProductRoutines& routines, const Buffers& buffers, int64_t batches) {
    const int64_t pieces = divide_up(buffers.groups, groups_at_once);
    const Range mine = worker.member.part_of(batches * pieces);
    for (int64_t item = mine.begin; item < mine.end; ++item) {
        const Batch& batch = buffers.batches[item / pieces];
        const int64_t group = item % pieces * groups_at_once;
        InputGroup* inputs = buffers.inputs + batch.first * buffers.groups + group * batch.count;
        for (int64_t token = 0; token < batch.count; ++token) {
            routines.quantize(buffers.slots[batch.first + token].input + group * group_size,
                              std::min(groups_at_once, buffers.groups - group), inputs + token, batch.count);
        }
    }
    worker.member.wait();
}

void multiply(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const ggml_tensor& weights = *node.src[0];
    const ProductRoutines& routines = *worker.routines.product(weights.type);
    const Buffers buffers(node, worker.planned_threads, worker.shared, worker.own);
    const int64_t batches = sort_into_batches(node, buffers, worker.member.index() == 0);
    const int64_t panels = divide_up(weights.ne[1], panel_rows);
    if (const Range mine = worker.member.part_of(batches * panels); mine.begin < mine.end) {
        const uint8_t* first =
            row_at(weights, mine.begin % panels * panel_rows, buffers.batches[mine.begin / panels].matrix);
        for (int64_t offset = 0; offset < weight_lookahead; offset += cache_line) {
            prefetch(first, offset);
        }
    }
    if (!step.inputs_ready) {
        quantize_inputs(worker, routines, buffers, batches);
    }
    worker.member.share(batches * panels, [&](int64_t item) {
        const Batch& batch = buffers.batches[item / panels];
        const int64_t row = item % panels * panel_rows;
        for (int64_t token = 0; token < batch.count; ++token) {
            prefetch(buffers.slots[batch.first + token].output + row, 0);
            prefetch(buffers.slots[batch.first + token].output + row, cache_line);
        }
        routines.multiply(row_at(weights, row, batch.matrix), buffers.groups,
                          buffers.inputs + batch.first * buffers.groups, batch.count, buffers.sums);
        for (int64_t token = 0; token < batch.count; ++token) {
            float* output = buffers.slots[batch.first + token].output + row;
            if (row + panel_rows <= weights.ne[1]) {
                std::memcpy(output, buffers.sums + token * panel_rows, panel_rows * sizeof(float));
            } else {
                std::copy_n(buffers.sums + token * panel_rows, weights.ne[1] - row, output);
            }
        }
    });
}

} // namespace

bool is_packed_product(const ggml_tensor& node) {
    return (node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID) && is_packed(node.src[0]) &&
           has_whole_panels(*node.src[0]) && has_float_rows(node.src[1]) && has_float_rows(&node);
}

bool have_same_inputs(const ggml_tensor& product, const ggml_tensor& other) {
    return product.op == other.op && product.src[1] == other.src[1] && product.src[2] == other.src[2] &&
           product.src[0]->type == other.src[0]->type && product.src[0]->ne[2] == other.src[0]->ne[2];
}

std::optional<Step> plan_product(const Upcoming& next) {
    if (!is_packed_product(*next.nodes[0])) {
        return std::nullopt;
    }
    return step_with<Buffers>(multiply, next.nodes[0], next.threads);
}

} // namespace kcpp::kernels
