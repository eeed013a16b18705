// RoPE, and the shift of cached keys. A shift covers the whole pool, so cells that stay where they are cost nothing.
#include "adapter/kernels/step.h"

#include <algorithm>
#include <cmath>

namespace kcpp::kernels {
namespace {

// A node's op_params.
enum Parameter : uint8_t {
    rotated_size = 1,
    mode = 2,
    base = 5,
    frequency_scale = 6,
    extrapolation = 7,
    magnitude = 8,
    first_rotated = 15,
};

constexpr int64_t positions_at_once = 32;

// The cosines and sines of one position at a time.
class Rotation {
  public:
    Rotation(const ggml_tensor& rope, int /*threads*/, Scratch& /*shared*/, Scratch& own)
        : rope_(rope), size_(rope.op_params[rotated_size]), in_halves_(rope.op_params[mode] == GGML_ROPE_TYPE_NEOX),
          angles_(round_up(in_halves_ ? size_ / 2 : size_, most_lanes)), frequencies_(own.take<float>(angles_)),
          cosines_(own.take<float>(angles_)), sines_(own.take<float>(angles_)),
          row_(own.take<float>(rope.ne[0] * rope.ne[1])) {}

    void find_frequencies(const kcpp_cpu_module& module) {
        const float scale = float_parameter(rope_, frequency_scale);
        const float extrapolated = float_parameter(rope_, extrapolation);
        float ramp[2] = {0, 0};
        length_ = float_parameter(rope_, magnitude);
        if (extrapolated != 0) {
            module.yarn_ramp(&rope_, ramp);
            length_ *= 1 + 0.1F * std::log(1 / scale);
        }
        const double ratio = std::pow(float_parameter(rope_, base), -2.0F / static_cast<float>(size_));
        const float* factors = rope_.src[2] != nullptr ? row_at<float>(*rope_.src[2], 0) : nullptr;
        std::fill_n(frequencies_, angles_, 0.0F);
        double plain = 1;
        for (int64_t pair = 0; pair < size_ / 2; ++pair, plain *= ratio) {
            const float along = (static_cast<float>(pair) - ramp[0]) / std::max(0.001F, ramp[1] - ramp[0]);
            const float kept = (1 - std::clamp(along, 0.0F, 1.0F)) * extrapolated;
            const auto frequency =
                static_cast<float>(plain * (scale * (1 - kept) + kept) / (factors != nullptr ? factors[pair] : 1));
            // The first of a pair takes the negative sine.
            if (in_halves_) {
                frequencies_[pair] = -frequency;
            } else {
                frequencies_[2 * pair] = -frequency;
                frequencies_[2 * pair + 1] = frequency;
            }
        }
    }

    int32_t position(int64_t index) const { return row_at<int32_t>(*rope_.src[1], 0)[index]; }

    // Under YaRN, a shift's magnitude cancels only to within rounding.
    bool changes_nothing(int64_t index) const { return position(index) == 0 && std::abs(length_ - 1) < 1e-6F; }

    void turn_to(const Routines& routines, int64_t index) {
        if (turned_to_ != position(index)) {
            turned_to_ = position(index);
            routines.turns(frequencies_, static_cast<float>(position(index)), length_, cosines_, sines_, angles_);
        }
    }

    void apply(const Routines& routines, const float* input, float* output) const {
        const int64_t first = rope_.op_params[first_rotated];
        if (input != output && size_ < rope_.ne[0]) {
            std::copy_n(input, rope_.ne[0], output);
        }
        (in_halves_ ? routines.rotate_halves : routines.rotate_neighbours)(input + first, cosines_, sines_,
                                                                           output + first, size_);
    }

    // Room for all heads of one position.
    float* row() const { return row_; }

  private:
    const ggml_tensor& rope_;
    int64_t size_;
    bool in_halves_;
    int64_t angles_;
    float* frequencies_;
    float* cosines_;
    float* sines_;
    float* row_;
    float length_ = 1;
    int64_t turned_to_ = INT64_MAX;
};

// Threads take runs of positions in turn, because the cells that move lie together.
template <typename Rotate> void each_position(Worker& worker, const Step& step, bool in_place, Rotate rotate) {
    Rotation rotation(*step.node, worker.planned_threads, worker.shared, worker.own);
    rotation.find_frequencies(worker.module);
    const int64_t positions = step.node->ne[2];
    const int64_t run = std::min(positions_at_once, divide_up(positions, worker.member.count()));
    for (int64_t first = run * worker.member.index(); first < positions; first += run * worker.member.count()) {
        for (int64_t index = first; index < std::min(first + run, positions); ++index) {
            if (!in_place || !rotation.changes_nothing(index)) {
                rotation.turn_to(worker.routines, index);
                rotate(rotation, index);
            }
        }
    }
}

void rotate(Worker& worker, const Step& step) {
    const ggml_tensor& node = *step.node;
    const ggml_tensor& input = *node.src[0];
    const ggml_from_float_t narrow = worker.module.traits(GGML_TYPE_F16)->from_float;
    const bool in_place = input.data == node.data && ggml_are_same_stride(&input, &node);
    each_position(worker, step, in_place, [&](const Rotation& rotation, int64_t index) {
        for (int64_t head = 0; head < node.ne[1]; ++head) {
            if (node.type == GGML_TYPE_F32) {
                rotation.apply(worker.routines, row_at<float>(input, head, index), row_at<float>(node, head, index));
            } else {
                worker.routines.widen(row_at<ggml_fp16_t>(input, head, index), rotation.row(), node.ne[0]);
                rotation.apply(worker.routines, rotation.row(), rotation.row());
                narrow(rotation.row(), row_at(node, head, index), node.ne[0]);
            }
        }
    });
}

void shift_quantized(Worker& worker, const Step& step) {
    const ggml_tensor& rope = *step.node;
    const ggml_tensor& cache = *step.result;
    const int64_t size = cache.ne[0];
    const auto transform = [&](float* row) {
        for (int64_t at = 0; step.hadamard_size > 0 && at < size; at += step.hadamard_size) {
            worker.routines.hadamard(row + at, step.hadamard_size);
        }
    };
    each_position(worker, step, true, [&](const Rotation& rotation, int64_t cell) {
        float* row = rotation.row();
        ggml_get_type_traits(cache.type)->to_float(nth_row(cache, cell), row, size);
        transform(row);
        for (int64_t at = 0; at < size; at += rope.ne[0]) {
            rotation.apply(worker.routines, row + at, row + at);
        }
        transform(row);
        worker.module.traits(cache.type)->from_float(row, nth_row(cache, cell), size);
    });
}

bool is_plain_rope(const ggml_tensor& node) {
    return node.op == GGML_OP_ROPE &&
           (node.op_params[mode] == GGML_ROPE_TYPE_NORMAL || node.op_params[mode] == GGML_ROPE_TYPE_NEOX) &&
           (node.type == GGML_TYPE_F32 || node.type == GGML_TYPE_F16) &&
           node.src[0]->nb[0] == ggml_type_size(node.type) && node.ne[3] == 1;
}

// Whether the next node but `index` reads, through reshapes, the one before it, which nothing else reads.
bool follows(const Upcoming& next, int index, int source) {
    const ggml_tensor* input = next.nodes[index]->src[source];
    while (input != nullptr && input->op == GGML_OP_RESHAPE) {
        input = input->src[0];
    }
    for (int between = next.indices[index - 1]; between < next.indices[index]; ++between) {
        if (next.module.use_count(next.graph, between) > (between == next.indices[0] ? 2 : 1)) {
            return false;
        }
    }
    return input == next.nodes[index - 1] && (input->flags & GGML_TENSOR_FLAG_OUTPUT) == 0;
}

// llama.cpp shifts a quantized cache as: cast to floats, [Hadamard], RoPE, [Hadamard], copy back.
// The cast counts as a use of itself.
std::optional<Step> plan_quantized_shift(const Upcoming& next) {
    const ggml_tensor* cache = next.nodes[0]->src[0];
    if (next.count < 3 || !ggml_is_quantized(cache->type) || next.nodes[0]->type != GGML_TYPE_F32) {
        return std::nullopt;
    }
    const int64_t hadamard = hadamard_size_of(*next.nodes[1]);
    const int count = hadamard > 0 ? 5 : 3;
    if (next.count < count) {
        return std::nullopt;
    }
    ggml_tensor* rope = next.nodes[count / 2];
    ggml_tensor* copy = next.nodes[count - 1];
    bool matches = is_plain_rope(*rope) && copy->op == GGML_OP_CPY && copy->src[1] == cache &&
                   ggml_is_contiguous(cache) && rope->ne[2] == ggml_nrows(cache) &&
                   next.module.traits(cache->type)->from_float != nullptr &&
                   (hadamard == 0 || (hadamard_size_of(*next.nodes[3]) == hadamard && cache->ne[0] % hadamard == 0));
    for (int index = 1; matches && index < count; ++index) {
        matches = follows(next, index, next.nodes[index]->op == GGML_OP_MUL_MAT ? 1 : 0);
    }
    if (!matches) {
        return std::nullopt;
    }
    Step step = step_with<Rotation>(shift_quantized, rope, next.threads);
    step.result = copy;
    step.nodes = count;
    step.hadamard_size = hadamard;
    return step;
}

} // namespace

std::optional<Step> plan_rotation(const Upcoming& next) {
    ggml_tensor* node = next.nodes[0];
    if (node->op == GGML_OP_CPY) {
        return plan_quantized_shift(next);
    }
    if (!is_plain_rope(*node)) {
        return std::nullopt;
    }
    Step step = step_with<Rotation>(rotate, node, next.threads);
    step.alone = is_small(*node);
    return step;
}

} // namespace kcpp::kernels
