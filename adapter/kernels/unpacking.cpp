// Every use of packed weights other than a product.
#include "adapter/kernels/packing.h"
#include "adapter/kernels/step.h"

#include <algorithm>
#include <array>

namespace kcpp::kernels {
namespace {

// Lets one packed table serve as both the embeddings and the output layer.
void look_up(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const ggml_tensor& table = *node.src[0];
    auto* plain = worker.own.take<uint8_t>(step.own_bytes);
    const Range mine = worker.member.part_of(node.ne[1]);
    for (int64_t index = mine.begin; index < mine.end; ++index) {
        const int64_t row = *reinterpret_cast<const int32_t*>(row_at(*node.src[1], 0) + index * node.src[1]->nb[0]);
        GGML_ASSERT(row >= 0 && row < table.ne[1]);
        read_packed(&table, plain, row * table.nb[1], table.nb[1]);
        ggml_get_type_traits(table.type)->to_float(plain, row_at<float>(node, index), table.ne[0]);
    }
}

// Slow, and rare: it keeps a model right that views its weights in some way that no kernel reads.
void compute_on_plain_copies(Worker& worker, const Step& step) {
    ggml_tensor node = *step.node;
    std::array<ggml_tensor, GGML_MAX_SRC> copies{};
    for (size_t source = 0; source < copies.size(); ++source) {
        if (const ggml_tensor* packed = node.src[source]; is_packed(packed)) {
            ggml_tensor& copy = copies[source] = *packed;
            copy.data = worker.shared.take<uint8_t>(static_cast<int64_t>(ggml_nbytes(packed)));
            copy.buffer = nullptr;
            copy.view_src = nullptr;
            node.src[source] = &copy;
            const Range mine = worker.member.part_of(static_cast<int64_t>(ggml_nbytes(packed)));
            read_packed(packed, row_at(copy, 0) + mine.begin, mine.begin, mine.end - mine.begin);
        }
    }
    worker.member.wait();
    worker.stock.compute(worker.stock.params, &node);
}

} // namespace

bool is_packed_lookup(const ggml_tensor& node) {
    return node.op == GGML_OP_GET_ROWS && is_packed(node.src[0]) && has_whole_panels(*node.src[0]) &&
           ggml_is_matrix(node.src[0]) && ggml_is_vector(node.src[1]) && has_float_rows(&node);
}

std::optional<Step> plan_unpacking(const Upcoming& next) {
    ggml_tensor* node = next.nodes[0];
    if (is_packed_lookup(*node)) {
        return Step{look_up, node, node, 1, 0, static_cast<int64_t>(node->src[0]->nb[1]), is_small(*node)};
    }
    Scratch copies;
    for (const ggml_tensor* source : node->src) {
        if (is_packed(source)) {
            copies.take<uint8_t>(static_cast<int64_t>(ggml_nbytes(source)));
        }
    }
    if (copies.used() == 0) {
        return std::nullopt;
    }
    return Step{compute_on_plain_copies, node, node, 1, copies.used()};
}

} // namespace kcpp::kernels
