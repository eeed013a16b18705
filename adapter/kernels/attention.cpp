// The driver of attention: it cuts the work by slice, head, rows and columns, and joins the columns' results.
#include "adapter/kernels/step.h"

#include <algorithm>
#include <cmath>

namespace kcpp::kernels {
namespace {

// Converting keys and values is small beside this many rows, whose state still fits the second-level cache.
constexpr int64_t most_wide_rows = 384;
constexpr int64_t items_per_thread = 4;

enum Source : uint8_t { queries, keys, values, mask, sinks, cells };

CacheView cache_view(const ggml_tensor& cache, int64_t slice, int64_t slices) {
    return {row_at(cache, 0, 0, slice / (slices / cache.ne[3])), static_cast<int64_t>(cache.nb[1]),
            static_cast<int64_t>(cache.nb[2]), cache.ne[0], cache.type == GGML_TYPE_Q8_0};
}

int64_t columns_of(const ggml_tensor& node) {
    return node.src[cells] != nullptr ? node.src[cells]->ne[0] : node.src[keys]->ne[1];
}

AttentionSlice slice_of(const ggml_tensor& node, int64_t index) {
    const ggml_tensor& query = *node.src[queries];
    AttentionSlice slice{};
    slice.queries = row_at(query, 0, 0, index);
    slice.token_stride = static_cast<int64_t>(query.nb[1]);
    slice.head_stride = static_cast<int64_t>(query.nb[2]);
    slice.keys = cache_view(*node.src[keys], index, query.ne[3]);
    slice.values = cache_view(*node.src[values], index, query.ne[3]);
    if (const ggml_tensor* masks = node.src[mask]) {
        slice.mask = row_at(*masks, 0, 0, index % masks->ne[3]);
        slice.mask_stride = static_cast<int64_t>(masks->nb[1]);
    }
    slice.cells = node.src[cells] != nullptr ? row_at<int32_t>(*node.src[cells], index) : nullptr;
    slice.columns = columns_of(node);
    slice.tokens = query.ne[1];
    slice.cache_heads = node.src[keys]->ne[2];
    slice.group = query.ne[2] / slice.cache_heads;
    slice.scale = float_parameter(node, 0);
    slice.softcap = float_parameter(node, 2);
    return slice;
}

// Partial results are ordered by slice, run of columns, head and row.
struct Plan {
    Plan(const ggml_tensor& node, int threads, Scratch& shared, Scratch& own)
        : slices(node.ne[3]), heads(node.src[keys]->ne[2]), group(node.ne[1] / heads), rows(node.ne[2] * group),
          columns(columns_of(node)), stride(node.ne[0] + totals_floats), narrow(rows <= most_narrow_rows) {
        const int64_t wanted = threads * items_per_thread;
        if (narrow) {
            run_columns =
                std::clamp(round_up(columns * slices / wanted, most_lanes), 2 * most_lanes, most_narrow_columns);
        } else {
            block_rows = round_up(divide_up(rows, divide_up(rows, most_wide_rows)), wide_row_step);
            blocks = divide_up(rows, block_rows);
            run_columns = round_up(divide_up(columns, divide_up(wanted, slices * heads * blocks)), 4 * wide_columns);
            scratch = own.take<float>(wide_scratch_floats(block_rows, node.src[keys]->ne[0], node.ne[0]));
        }
        runs = divide_up(columns, run_columns);
        joins_later = narrow || runs > 1;
        partials = joins_later ? shared.take<float>(slices * runs * heads * rows * stride)
                               : own.take<float>(block_rows * stride);
    }

    Range columns_in(int64_t run) const { return {run * run_columns, std::min((run + 1) * run_columns, columns)}; }
    float* partial(int64_t slice, int64_t run, int64_t head, int64_t row) const {
        return partials + (((slice * runs + run) * heads + head) * rows + row) * stride;
    }

    int64_t slices;
    int64_t heads;
    int64_t group;
    int64_t rows;
    int64_t columns;
    int64_t stride;
    bool narrow;
    bool joins_later = false;
    int64_t block_rows = 0;
    int64_t blocks = 0;
    int64_t run_columns = 0;
    int64_t runs = 0;
    float* scratch = nullptr;
    float* partials = nullptr;
};

void attend(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const Plan plan(node, worker.planned_threads, worker.shared, worker.own);
    const auto join = [&](int64_t slice, int64_t head, int64_t row, const float* partials) {
        const int64_t query_head = head * plan.group + row % plan.group;
        const float sink = node.src[sinks] != nullptr ? row_at<float>(*node.src[sinks], 0)[query_head] : -INFINITY;
        worker.routines.join(partials, plan.runs, plan.heads * plan.rows * plan.stride, node.ne[0], sink,
                             row_at<float>(node, query_head, row / plan.group, slice));
    };
    const auto narrow = [&](int64_t item) {
        const int64_t slice = item / plan.runs;
        const int64_t run = item % plan.runs;
        worker.routines.attend_narrow(slice_of(node, slice), plan.columns_in(run), plan.partial(slice, run, 0, 0));
    };
    const auto wide = [&](int64_t item) {
        // Later rows see more, so they go first and the last items are short.
        const int64_t first = (plan.blocks - 1 - item % plan.blocks) * plan.block_rows;
        const Range rows{first, std::min(first + plan.block_rows, plan.rows)};
        const int64_t head = item / plan.blocks % plan.heads;
        const int64_t run = item / plan.blocks / plan.heads % plan.runs;
        const int64_t slice = item / plan.blocks / plan.heads / plan.runs;
        float* partials = plan.joins_later ? plan.partial(slice, run, head, first) : plan.partials;
        worker.routines.attend_wide(slice_of(node, slice), head, rows, plan.columns_in(run), partials, plan.scratch);
        for (int64_t row = rows.begin; row < rows.end && !plan.joins_later; ++row) {
            join(slice, head, row, partials + (row - first) * plan.stride);
        }
    };
    if (plan.narrow) {
        worker.member.share(plan.slices * plan.runs, narrow);
    } else {
        worker.member.share(plan.slices * plan.runs * plan.heads * plan.blocks, wide);
    }
    if (plan.joins_later) {
        worker.member.wait();
        const Range mine = worker.member.part_of(plan.slices * plan.heads * plan.rows);
        for (int64_t item = mine.begin; item < mine.end; ++item) {
            const int64_t slice = item / plan.rows / plan.heads;
            const int64_t head = item / plan.rows % plan.heads;
            join(slice, head, item % plan.rows, plan.partial(slice, 0, head, item % plan.rows));
        }
    }
}

bool is_readable(const ggml_tensor& cache) {
    return (cache.type == GGML_TYPE_F16 || cache.type == GGML_TYPE_Q8_0) && cache.nb[0] == ggml_type_size(cache.type) &&
           cache.ne[0] % most_lanes == 0 && cache.ne[0] <= most_head_size && cache.ne[1] > 0;
}

} // namespace

std::optional<Step> plan_attention(const Upcoming& next) {
    const ggml_tensor& node = *next.nodes[0];
    if (node.op != GGML_OP_FLASH_ATTN_EXT) {
        return std::nullopt;
    }
    const ggml_tensor* masks = node.src[mask];
    const bool plain_mask =
        masks == nullptr ? node.src[cells] == nullptr : masks->type == GGML_TYPE_F16 && masks->ne[2] == 1;
    const bool has_alibi = float_parameter(node, 1) > 0;
    if (!plain_mask || has_alibi || !has_float_rows(node.src[queries]) || !is_readable(*node.src[keys]) ||
        !is_readable(*node.src[values]) || node.src[keys]->ne[2] != node.src[values]->ne[2]) {
        return std::nullopt;
    }
    return step_with<Plan>(attend, next.nodes[0], next.threads);
}

} // namespace kcpp::kernels
