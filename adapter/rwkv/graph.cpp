#include "adapter/rwkv/graph.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace kcpp::rwkv {
namespace {

constexpr float norm_epsilon = 1e-5F;
constexpr size_t most_nodes_in_layer = 64;

// A layer's memory is these vectors. The average's two sums are stored divided by exp(exponent), lest they overflow.
enum Part : uint8_t { time_input, numerator, denominator, exponent, channel_input, parts };

struct Channels {
    int64_t begin;
    int64_t end;
};

Channels share_of(const ggml_tensor& tensor, int thread, int threads) {
    return {tensor.ne[0] * thread / threads, tensor.ne[0] * (thread + 1) / threads};
}

float* row_of(const ggml_tensor* tensor, int64_t token) {
    return static_cast<float*>(tensor->data) + (token * tensor->ne[0]);
}

// Each token's row becomes that of the token before it in its sequence.
void take_previous(ggml_tensor* result, const ggml_tensor* values, int thread, int threads, void* user_data) {
    const auto& place = *static_cast<const Graph::Place*>(user_data);
    const auto [begin, end] = share_of(*result, thread, threads);
    for (int64_t token = 0; token < result->ne[1]; ++token) {
        float* previous = place.memories[token] + place.offset;
        std::copy(previous + begin, previous + end, row_of(result, token) + begin);
        std::copy(row_of(values, token) + begin, row_of(values, token) + end, previous + begin);
    }
}

// The weights of two terms with these exponents, divided by the larger weight.
std::pair<float, float> relative_weights(float one, float other) {
    const float smaller = std::exp(-std::abs(one - other));
    return one > other ? std::pair(1.0F, smaller) : std::pair(smaller, 1.0F);
}

// In each channel, the average of the sequence's values so far, weighted by exp(key) and fading with age.
void average_by_keys(ggml_tensor* result, const ggml_tensor* keys, const ggml_tensor* values, int thread, int threads,
                     void* user_data) {
    const auto& place = *static_cast<const Graph::Place*>(user_data);
    const auto [begin, end] = share_of(*result, thread, threads);
    const int64_t width = result->ne[0];
    const float* first = row_of(place.layer.first, 0);
    const float* decay = row_of(place.layer.decay, 0);
    for (int64_t token = 0; token < result->ne[1]; ++token) {
        float* memory = place.memories[token] + place.offset;
        for (int64_t channel = begin; channel < end; ++channel) {
            const float key = row_of(keys, token)[channel];
            const float value = row_of(values, token)[channel];
            float& sum = memory[(numerator * width) + channel];
            float& total = memory[(denominator * width) + channel];
            float& power = memory[(exponent * width) + channel];

            const auto [past, present] = relative_weights(power, first[channel] + key);
            row_of(result, token)[channel] = ((past * sum) + (present * value)) / ((past * total) + present);

            const auto [kept, added] = relative_weights(power + decay[channel], key);
            sum = (kept * sum) + (added * value);
            total = (kept * total) + added;
            power = std::max(power + decay[channel], key);
        }
    }
}

class Blend {
  public:
    Blend(ggml_context* context, ggml_tensor* values, Graph::Place* place)
        : context_(context), previous_(ggml_map_custom1(context, values, take_previous, GGML_N_TASKS_MAX, place)),
          change_(ggml_sub(context, values, previous_)) {}

    ggml_tensor* through(const Projection& projection) const {
        ggml_tensor* blended = ggml_add(context_, ggml_mul(context_, change_, projection.mix), previous_);
        return ggml_mul_mat(context_, projection.matrix, blended);
    }

  private:
    ggml_context* context_;
    ggml_tensor* previous_;
    ggml_tensor* change_;
};

} // namespace

Memory empty_memory(const Weights& weights) {
    constexpr float no_weight = -1e30F;
    const auto width = static_cast<size_t>(weights.width);
    Memory memory(weights.layers.size() * parts * width);
    for (size_t layer = 0; layer < weights.layers.size(); ++layer) {
        std::fill_n(&memory[((layer * parts) + exponent) * width], width, no_weight);
    }
    return memory;
}

Graph::Graph(const Weights& weights, std::vector<float*> memories, int outputs) : memories_(std::move(memories)) {
    const size_t most_nodes = (weights.layers.size() + 1) * most_nodes_in_layer;
    const size_t bytes = (most_nodes * ggml_tensor_overhead()) + ggml_graph_overhead_custom(most_nodes, false);
    context_.reset(ggml_init({bytes, nullptr, /*no_alloc=*/true}));
    ggml_context* context = context_.get();
    const auto input = [context](size_t length) {
        ggml_tensor* tensor = ggml_new_tensor_1d(context, GGML_TYPE_I32, static_cast<int64_t>(length));
        ggml_set_input(tensor);
        return tensor;
    };

    tokens = input(memories_.size());
    ggml_tensor* values = normalized(ggml_get_rows(context, weights.embedding, tokens), weights.embedding_norm);
    const auto width = static_cast<size_t>(weights.width);
    size_t offset = 0;
    for (const Layer& layer : weights.layers) {
        values = ggml_add(context, values, time_mix(normalized(values, layer.time_norm), layer, offset));
        values = ggml_add(context, values,
                          channel_mix(normalized(values, layer.channel_norm), layer, offset + (channel_input * width)));
        offset += parts * width;
    }
    if (outputs > 0) {
        output_rows = input(outputs);
        values = normalized(ggml_get_rows(context, values, output_rows), weights.output_norm);
        logits = values = ggml_mul_mat(context, weights.output, values);
    }
    ggml_set_output(values);
    nodes = ggml_new_graph_custom(context, most_nodes, false);
    ggml_build_forward_expand(nodes, values);
}

ggml_tensor* Graph::normalized(ggml_tensor* values, const Norm& norm) {
    ggml_context* context = context_.get();
    return ggml_add(context, ggml_mul(context, ggml_norm(context, values, norm_epsilon), norm.weight), norm.bias);
}

ggml_tensor* Graph::time_mix(ggml_tensor* values, const Layer& layer, size_t offset) {
    ggml_context* context = context_.get();
    Place* memory = place(offset, layer);
    const Blend blend(context, values, memory);
    ggml_tensor* average = ggml_map_custom2(context, blend.through(layer.key), blend.through(layer.value),
                                            average_by_keys, GGML_N_TASKS_MAX, memory);
    ggml_tensor* gate = ggml_sigmoid(context, blend.through(layer.receptance));
    return ggml_mul_mat(context, layer.output, ggml_mul(context, average, gate));
}

ggml_tensor* Graph::channel_mix(ggml_tensor* values, const Layer& layer, size_t offset) {
    ggml_context* context = context_.get();
    const Blend blend(context, values, place(offset, layer));
    ggml_tensor* inner = ggml_sqr(context, ggml_relu(context, blend.through(layer.channel_key)));
    ggml_tensor* gate = ggml_sigmoid(context, blend.through(layer.channel_receptance));
    return ggml_mul(context, ggml_mul_mat(context, layer.channel_value, inner), gate);
}

Graph::Place* Graph::place(size_t offset, const Layer& layer) {
    return &places_.emplace_back(Place{memories_, offset, layer});
}

} // namespace kcpp::rwkv
