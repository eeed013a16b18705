#include "adapter/kernels/executor.h"

#include "adapter/kernels/packing.h"

#include <algorithm>

namespace kcpp::kernels {
namespace {

bool computes(const ggml_tensor& node) {
    const bool is_view = node.op == GGML_OP_NONE || node.op == GGML_OP_VIEW || node.op == GGML_OP_RESHAPE ||
                         node.op == GGML_OP_PERMUTE || node.op == GGML_OP_TRANSPOSE;
    return !is_view && (node.flags & GGML_TENSOR_FLAG_COMPUTE) != 0 && !ggml_is_empty(&node);
}

void compute_with_stock(Worker& worker, const Step& step) {
    worker.stock.compute(worker.stock.params, step.node);
}

Step plan_step(const Upcoming& next) {
    for (const auto plan : {plan_product, plan_unpacking, plan_attention, plan_rotation, plan_row_operation}) {
        if (const std::optional<Step> step = plan(next)) {
            return *step;
        }
    }
    return {compute_with_stock, next.nodes[0], next.nodes[0]};
}

bool overlap(const ggml_tensor& one, const ggml_tensor* other) {
    return other != nullptr && row_at(one, 0) < row_at(*other, 0) + ggml_nbytes(other) &&
           row_at(*other, 0) < row_at(one, 0) + ggml_nbytes(&one);
}

} // namespace

void Executor::plan(ggml_cgraph* graph, int threads, const Routines& routines, const kcpp_cpu_module& module) {
    routines_ = &routines;
    module_ = &module;
    threads_ = threads;
    list_nodes(graph);
    steps_.clear();
    const auto count = static_cast<int>(nodes_.size());
    for (int first = 0; first < count; first += steps_.back().nodes) {
        steps_.push_back(plan_step({graph, &nodes_[first], &indices_[first], count - first, threads, module}));
    }
    find_ready_inputs();
    reserve_scratch();
    team_.reset(threads);
    team_of_one_.reset(1);
    stopped_after_ = nullptr;
}

void Executor::list_nodes(ggml_cgraph* graph) {
    nodes_.clear();
    indices_.clear();
    ggml_tensor** nodes = ggml_graph_nodes(graph);
    for (int index = 0, count = ggml_graph_n_nodes(graph); index < count; ++index) {
        if (computes(*nodes[index])) {
            nodes_.push_back(nodes[index]);
            indices_.push_back(index);
        }
    }
}

void Executor::find_ready_inputs() {
    const ggml_tensor* product = nullptr;
    for (Step& step : steps_) {
        if (is_packed_product(*step.node)) {
            step.inputs_ready = product != nullptr && have_same_inputs(*step.node, *product);
            product = step.node;
        } else if (product != nullptr && (step.shared_bytes > 0 || overlap(*step.result, product->src[1]) ||
                                          overlap(*step.result, product->src[2]))) {
            product = nullptr;
        }
    }
}

void Executor::reserve_scratch() {
    shared_lines_ = own_lines_ = 1;
    for (const Step& step : steps_) {
        shared_lines_ = std::max(shared_lines_, divide_up(step.shared_bytes, cache_line));
        own_lines_ = std::max(own_lines_, divide_up(step.own_bytes, cache_line));
    }
    const int64_t lines = shared_lines_ + own_lines_ * threads_;
    if (lines > scratch_lines_) {
        scratch_lines_ = 0;
        scratch_.reset();
        scratch_.reset(new Line[lines]); // NOLINT(modernize-make-unique): that would touch every page
        scratch_lines_ = lines;
    }
}

ggml_status Executor::compute(const kcpp_cpu_thread& thread) {
    Member member(team_, thread.index, thread.count);
    Member alone(team_of_one_, 0, 1);
    const Scratch shared(reinterpret_cast<uint8_t*>(&scratch_[0]));
    const Scratch own(reinterpret_cast<uint8_t*>(&scratch_[shared_lines_ + own_lines_ * thread.index]));
    const bool leads = thread.index == 0;
    for (const Step& step : steps_) {
        if (leads || !step.alone) {
            Worker worker{step.alone ? alone : member, *routines_, *module_, thread, threads_, shared, own};
            step.run(worker, step);
        }
        if (step.alone && &step != &steps_.back() && (&step + 1)->alone) {
            continue;
        }
        if (leads && thread.plan->abort_callback != nullptr &&
            thread.plan->abort_callback(thread.plan->abort_callback_data)) {
            stopped_after_ = &step;
        }
        member.wait();
        if (stopped_after_ == &step) {
            return GGML_STATUS_ABORTED;
        }
    }
    return GGML_STATUS_SUCCESS;
}

} // namespace kcpp::kernels
