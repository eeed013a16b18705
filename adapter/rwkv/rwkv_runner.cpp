#include "adapter/rwkv/rwkv_runner.h"

#include <algorithm>
#include <cstring>

namespace kcpp::rwkv {

RwkvRunner::RwkvRunner(Weights weights, const MemoryShape& shape, Cpu cpu)
    : weights_(std::move(weights)), shape_(shape), cpu_(std::move(cpu)), empty_{0, empty_memory(weights_)},
      sequences_(shape.sequences, empty_) {}

void RwkvRunner::validate(const Batch& batch) const {
    const auto outputs = std::count_if(batch.begin(), batch.end(), [](const auto& each) { return each.wants_logits; });
    if (batch.empty() || count(batch) > shape_.batch_size || outputs > shape_.outputs) {
        throw std::logic_error("a batch is empty or too large");
    }
    std::vector<int> added(sequences_.size());
    for (const BatchEntry& entry : batch) {
        if (entry.token < 0 || entry.token >= weights_.vocabulary) {
            throw std::logic_error("a batch holds something other than this model's tokens");
        }
        const int length = sequences_.at(entry.sequence).length;
        if (entry.position != length + added[entry.sequence]++) {
            throw std::logic_error("a sequence grows only at its end");
        }
    }
}

DecodeResult RwkvRunner::decode(const Batch& batch, const std::function<bool()>& should_stop) {
    validate(batch);
    Tokens tokens;
    std::vector<float*> memories;
    output_rows_.clear();
    logits_ = nullptr;
    for (const BatchEntry& entry : batch) {
        if (entry.wants_logits) {
            output_rows_.push_back(count(tokens));
        }
        tokens.push_back(entry.token);
        Sequence& sequence = sequences_[entry.sequence];
        memories.push_back(sequence.memory.data());
        ++sequence.length;
    }

    const Graph graph(weights_, std::move(memories), count(output_rows_));
    cpu_.allocate(graph.nodes);
    ggml_backend_tensor_set(graph.tokens, tokens.data(), 0, ggml_nbytes(graph.tokens));
    if (graph.logits != nullptr) {
        ggml_backend_tensor_set(graph.output_rows, output_rows_.data(), 0, ggml_nbytes(graph.output_rows));
    }
    if (!cpu_.compute(graph.nodes, should_stop)) {
        return DecodeResult::interrupted;
    }
    logits_ = graph.logits != nullptr ? static_cast<const float*>(graph.logits->data) : nullptr;
    return DecodeResult::done;
}

const float* RwkvRunner::logits(int batch_index) {
    const auto row = std::lower_bound(output_rows_.begin(), output_rows_.end(), batch_index);
    if (logits_ == nullptr || row == output_rows_.end() || *row != batch_index) {
        throw std::runtime_error("the model gave no logits");
    }
    return logits_ + ((row - output_rows_.begin()) * weights_.vocabulary);
}

Span RwkvRunner::span(SequenceId sequence) const {
    const int length = sequences_.at(sequence).length;
    return {std::max(length - 1, 0), length};
}

bool RwkvRunner::remove(SequenceId sequence, int begin, int end) {
    const int length = sequences_.at(sequence).length;
    if (begin >= length || end < length) {
        return true;
    }
    if (begin <= 0) {
        sequences_[sequence] = empty_;
    }
    return begin <= 0;
}

void RwkvRunner::copy(SequenceId from, SequenceId to, int /*begin*/, int /*end*/) {
    sequences_.at(to) = sequences_.at(from);
}

void RwkvRunner::shift(SequenceId /*sequence*/, int /*begin*/, int /*end*/, int /*distance*/) {
    throw std::logic_error("this model's memory cannot be shifted");
}

size_t RwkvRunner::checkpoint_size(SequenceId /*sequence*/) {
    return sizeof(empty_.length) + (empty_.memory.size() * sizeof(float));
}

State RwkvRunner::save_checkpoint(SequenceId sequence) {
    const auto& [length, memory] = sequences_.at(sequence);
    State state(checkpoint_size(sequence));
    std::memcpy(state.data(), &length, sizeof(length));
    std::memcpy(&state[sizeof(length)], memory.data(), state.size() - sizeof(length));
    return state;
}

bool RwkvRunner::restore_checkpoint(SequenceId sequence, const State& state) {
    if (state.size() != checkpoint_size(sequence)) {
        return false;
    }
    auto& [length, memory] = sequences_.at(sequence);
    std::memcpy(&length, state.data(), sizeof(length));
    std::memcpy(memory.data(), &state[sizeof(length)], state.size() - sizeof(length));
    return true;
}

} // namespace kcpp::rwkv
