#include "adapter/runner/llama_runner.h"

#include "adapter/adapters/llama_adapters.h"
#include "adapter/runner/llama_backend.h"

#include <fit.h>

namespace kcpp {

MemoryKind memory_kind_of(const llama_model& model) {
    if (llama_model_is_recurrent(&model) || llama_model_is_hybrid(&model)) {
        return MemoryKind::recurrent;
    }
    return llama_model_n_swa(&model) > 0 ? MemoryKind::window : MemoryKind::rewindable;
}

void attach_threads(common_threadpools& pools, llama_context& context, const llama_context_params& parameters) {
    common_params threading;
    threading.cpuparams.n_threads = parameters.n_threads;
    threading.cpuparams_batch.n_threads = parameters.n_threads_batch;
    pools.init(&context, threading);
}

LlamaRunner::LlamaRunner(std::shared_ptr<llama_model> model, const llama_context_params& parameters,
                         kernels::InstructionSet instruction_set)
    : model_(std::move(model)), kernels_(instruction_set) {
    const LoggedError logged;
    context_.reset(llama_init_from_model(model_.get(), parameters));
    if (!context_) {
        throw LoadFailed("a pool of " + std::to_string(parameters.n_ctx) + " tokens could not be set up (" +
                         logged.cause() + "); try a smaller context");
    }
    memory_ = llama_get_memory(context_.get());
    batch_ = common_batch(context_.get());
    positions_.resize(llama_n_seq_max(context_.get()));

    attach_threads(threadpools_, *context_, parameters);

    llama_set_abort_callback(
        context_.get(),
        [](void* self) {
            const auto& should_stop = static_cast<LlamaRunner*>(self)->should_stop_;
            return should_stop && should_stop();
        },
        this);

    shape_.kind = memory_kind_of(*model_);
    shape_.window = llama_model_n_swa(model_.get());
    shape_.cells = static_cast<int>(llama_n_ctx(context_.get()));
    shape_.sequences = static_cast<int>(llama_n_seq_max(context_.get())) - scratch_sequences(shape_.kind);
    scratch_ = scratch_sequences(shape_.kind) > 0 ? shape_.sequences : no_sequence;
    shape_.batch_size = static_cast<int>(llama_n_batch(context_.get()));
    shape_.outputs = std::min(static_cast<int>(parameters.n_outputs_max), shape_.batch_size);
    shape_.rollback = static_cast<int>(llama_n_rs_seq(context_.get()));
    // Without rotary positions llama.cpp would move only the labels.
    shape_.can_shift = shape_.kind == MemoryKind::rewindable && llama_memory_can_shift(memory_) &&
                       llama_model_rope_type(model_.get()) != LLAMA_ROPE_TYPE_NONE;
    for (const auto& row : common_memory_breakdown_rows(context_.get())) {
        shape_.cell_bytes += static_cast<double>(row.context) / shape_.cells;
    }
}

void LlamaRunner::fill_batch(const Batch& batch) {
    batch_.clear();
    for (const BatchEntry& entry : batch) {
        const std::array<int, 4> position = positions_.at(entry.sequence).add(entry);
        if (const Segment* segment = entry.segment) {
            const size_t width = segment->rows.size() / segment->cells;
            batch_.add_embd({&segment->rows.at(entry.row * width), 1, width}, position.data(), entry.sequence,
                            entry.wants_logits);
        } else {
            batch_.add(entry.token, position.front(), entry.sequence, entry.wants_logits);
        }
    }
    const Segment* first = batch.empty() ? nullptr : batch.front().segment;
    llama_set_causal_attn(context_.get(), first == nullptr || !first->attends_both_ways);
}

DecodeResult LlamaRunner::decode(const Batch& batch, const std::function<bool()>& should_stop) {
    fill_batch(batch);
    // A shift is computed at the start of the next decode, and must not be left half done.
    should_stop_ = std::exchange(shift_pending_, false) ? nullptr : should_stop;
    const LoggedError logged;
    const kernels::Scope scope(kernels_);
    const int status = llama_process(context_.get(), LLAMA_PROCESS_TYPE_DECODE, batch_.get());
    should_stop_ = nullptr;
    switch (status) {
    case 0:
        // A GPU would otherwise still be computing, and the scheduler's clock would miss that time.
        llama_synchronize(context_.get());
        if (follower_ != nullptr) {
            follower_->after_step(batch_);
        }
        return DecodeResult::done;
    case 1:
        for (const BatchEntry& entry : batch) {
            positions_[entry.sequence].keep_first(entry.position);
        }
        return DecodeResult::no_room;
    case 2:
        return DecodeResult::interrupted;
    default:
        throw std::runtime_error("the model could not compute a step: " + logged.cause());
    }
}

const float* LlamaRunner::logits(int batch_index) {
    const float* row = llama_get_logits_ith(context_.get(), batch_index);
    if (row == nullptr) {
        throw std::runtime_error("the model gave no logits");
    }
    return row;
}

Span LlamaRunner::span(SequenceId sequence) const {
    const int last = llama_memory_seq_pos_max(memory_, sequence);
    if (last < 0) {
        return {};
    }
    // A window is measured in positions, so what counts is the first token whose whole window is held.
    const PositionMap& map = positions_.at(sequence);
    const int first = llama_memory_seq_pos_min(memory_, sequence);
    const int reach = first > 0 ? std::max(shape_.window - 1, 0) : 0;
    return {map.index_of(first + reach) - reach, map.index_of(last + 1)};
}

bool LlamaRunner::remove(SequenceId sequence, int begin, int end) {
    PositionMap& map = positions_.at(sequence);
    const bool is_removed = llama_memory_seq_rm(memory_, sequence, map.position_of(begin), map.position_of(end));
    if (is_removed && end == to_the_end) {
        map.keep_first(begin);
    }
    if (follower_ != nullptr) {
        follower_->after_removal(sequence);
    }
    return is_removed;
}

void LlamaRunner::copy(SequenceId from, SequenceId to, int begin, int end) {
    PositionMap& map = positions_.at(to) = positions_.at(from);
    llama_memory_seq_cp(memory_, from, to, map.position_of(begin), map.position_of(end));
    map.keep_first(end);
    if (follower_ != nullptr && begin == 0) {
        follower_->after_copy(from, to);
    }
}

void LlamaRunner::shift(SequenceId sequence, int begin, int end, int distance) {
    // llama.cpp would abort at the next decode.
    if (!shape_.can_shift) {
        throw std::logic_error("this model's memory cannot be shifted");
    }
    llama_memory_seq_add(memory_, sequence, begin, end, distance);
    shift_pending_ = true;
    if (follower_ != nullptr) {
        follower_->after_shift(sequence);
    }
}

// A state saved now would pair the new positions with the old keys. Only a decode turns them, even one with no room.
void LlamaRunner::apply_pending_shift() {
    if (shift_pending_) {
        decode({{0, 0, scratch_, false}}, nullptr);
        remove(scratch_, 0, to_the_end);
    }
}

template <typename Use> auto LlamaRunner::with_range(SequenceId sequence, int begin, int end, const Use& use) {
    if (scratch_ == no_sequence) {
        return use(sequence);
    }
    const auto empty_scratch = [](LlamaRunner* self) { self->remove(self->scratch_, 0, to_the_end); };
    const std::unique_ptr<LlamaRunner, decltype(empty_scratch)> afterwards(this, empty_scratch);
    copy(sequence, scratch_, begin, end);
    return use(scratch_);
}

State LlamaRunner::state_of(SequenceId sequence, llama_state_seq_flags flags) {
    State state(llama_state_seq_get_size_ext(context_.get(), sequence, flags));
    if (llama_state_seq_get_data_ext(context_.get(), state.data(), state.size(), sequence, flags) != state.size()) {
        throw std::runtime_error("the model's state could not be saved");
    }
    return state;
}

State LlamaRunner::save(SequenceId sequence, int begin, int end) {
    apply_pending_shift();
    return with_range(sequence, begin, end, [this](SequenceId holder) {
        State state = state_of(holder, 0);
        positions_[holder].append_to(state);
        return state;
    });
}

size_t LlamaRunner::saved_size(SequenceId sequence, int begin, int end) {
    return with_range(sequence, begin, end, [this](SequenceId holder) {
        return llama_state_seq_get_size(context_.get(), holder) + positions_[holder].bytes();
    });
}

bool LlamaRunner::restore(SequenceId sequence, const State& state) {
    const SequenceId holder = scratch_ == no_sequence ? sequence : scratch_;
    const size_t bytes_read = llama_state_seq_set_data(context_.get(), state.data(), state.size(), holder);
    const bool is_restored = bytes_read != 0;
    positions_.at(holder) = is_restored ? PositionMap::read(state, bytes_read) : PositionMap();
    if (is_restored && holder != sequence) {
        copy(holder, sequence, 0, to_the_end);
    }
    if (!is_restored || holder != sequence) {
        remove(holder, 0, to_the_end);
    }
    return is_restored;
}

State LlamaRunner::save_checkpoint(SequenceId sequence) {
    return state_of(sequence, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY);
}

size_t LlamaRunner::checkpoint_size(SequenceId sequence) {
    return llama_state_seq_get_size_ext(context_.get(), sequence, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY);
}

bool LlamaRunner::restore_checkpoint(SequenceId sequence, const State& state) {
    return llama_state_seq_set_data_ext(context_.get(), state.data(), state.size(), sequence,
                                        LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY) != 0;
}

std::shared_ptr<const Adapter> LlamaRunner::load_adapter(const AdapterFile& file) {
    return load_llama_adapter(model_, file);
}

void LlamaRunner::apply_adapters(const AdapterSet& adapters) {
    apply_llama_adapters(*context_, adapters);
}

} // namespace kcpp
