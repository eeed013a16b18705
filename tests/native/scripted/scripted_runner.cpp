#include "tests/native/scripted/scripted_runner.h"

#include "adapter/runner/gguf_header.h"
#include "tests/native/scripted/script.h"
#include "tests/native/scripted/scripted_projector.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

namespace kcpp::scripted {
namespace {

// The real window forgets only when it needs the cells, so a little of the past usually lingers.
constexpr int window_slack = 4;

void require(bool condition, const char* broken_rule) {
    if (!condition) {
        throw std::logic_error(broken_rule);
    }
}

uint64_t mixed(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9E3779B97F4A7C15;
    return (hash ^ (hash >> 29U)) + 1;
}

} // namespace

void ScriptedRunner::Trace::add(const Trace& earlier) {
    hash = mixed(hash, earlier.hash);
    bytes |= earlier.bytes;
}

ScriptedRunner::Trace ScriptedRunner::Trace::then(Token token) const {
    Trace next{mixed(hash, token), bytes};
    next.bytes.set(token >= 0 && token < count(bytes) ? token : 0);
    return next;
}

ScriptedRunner::ScriptedRunner(const MemoryShape& shape, Clock::duration time_per_token, int added_words)
    : shape_(shape), time_per_token_(time_per_token), added_words_(added_words), partials_(shape.sequences) {}

void ScriptedRunner::validate(const Batch& batch) const {
    require(!batch.empty() && count(batch) <= shape_.batch_size, "the batch is empty or too large");
    const auto wants_logits = [](const BatchEntry& entry) { return entry.wants_logits; };
    require(std::count_if(batch.begin(), batch.end(), wants_logits) <= shape_.outputs, "too many logits are wanted");
    check_media_in(batch);
    std::map<SequenceId, int> next;
    for (const BatchEntry& entry : batch) {
        require(entry.token != no_token && entry.token < vocabulary_size + added_words_, "a token id is out of range");
        require(entry.sequence >= 0 && entry.sequence < shape_.sequences, "a sequence id is out of range");
        if (next.count(entry.sequence) == 0) {
            next[entry.sequence] = count(context(entry.sequence));
        }
        require(entry.position == next[entry.sequence]++, "a sequence grows only at its end");
    }
    for (const Cell& cell : cells_) {
        const auto owns_it = [&](const auto& sequence) { return cell.owners[sequence.first]; };
        require(cell.adapters == adapters().key() || std::none_of(next.begin(), next.end(), owns_it),
                "a sequence was read with other adapters");
    }
}

std::shared_ptr<const Adapter> ScriptedRunner::load_adapter(const AdapterFile& file) {
    const bool is_lora = file.kind == AdapterKind::lora;
    if (!file.path.empty() &&
        GgufHeader(file.path).text("general.architecture") != (is_lora ? "scripted" : "controlvector")) {
        throw LoadFailed("it was made for another model");
    }
    auto adapter = std::make_shared<Adapter>(file);
    adapter->first_layer = is_lora ? 0 : 1;
    adapter->last_layer = is_lora ? 0 : 8;
    return adapter;
}

Tokens ScriptedRunner::adapted_context(SequenceId sequence) const {
    Tokens tokens = context(sequence);
    if (adapters().key() != 0) {
        tokens.insert(tokens.begin(), static_cast<Token>(adapters().key()));
    }
    return tokens;
}

DecodeResult ScriptedRunner::decode(const Batch& batch, const std::function<bool()>& should_stop) {
    validate(batch);
    shift_pending_ = false;
    if (used_cells() + count(batch) > shape_.cells || refusals > 0) {
        refusals = std::max(refusals - 1, 0);
        return DecodeResult::no_room;
    }
    batch_sizes.push_back(count(batch));
    logits_.clear();
    auto due = Clock::now() + time_per_step;
    std::map<SequenceId, Trace> traces;
    for (int index = 0; index < count(batch); ++index) {
        const SequenceId sequence = batch[index].sequence;
        store(batch[index], traces.count(sequence) != 0 ? traces[sequence] : traces[sequence] = trace_of(sequence));
        std::this_thread::sleep_until(due += time_per_token_);
        if (std::exchange(tokens_until_failure, std::max(tokens_until_failure - 1, -1)) == 0) {
            throw std::runtime_error("the device failed");
        }
        if (after_each_token) {
            after_each_token();
        }
        if (should_stop && should_stop()) {
            return DecodeResult::interrupted;
        }
        if (batch[index].wants_logits) {
            logits_[index] = logits_after(adapted_context(batch[index].sequence), added_words_);
        }
    }
    return DecodeResult::done;
}

void ScriptedRunner::store(const BatchEntry& entry, Trace& before) {
    cells_.push_back({{entry.token, entry.position, before.then(entry.token), adapters().key()}, {}});
    cells_.back().owners.set(entry.sequence);
    before.add(cells_.back().trace);
    if (shape_.kind == MemoryKind::rewindable) {
        return;
    }
    Partial& partial = partials_.at(entry.sequence);
    partial.tokens.push_back(entry.token);
    if (shape_.kind == MemoryKind::window) {
        partial.begin = std::max(partial.begin, count(partial.tokens) - shape_.window - window_slack);
    }
}

std::vector<ScriptedRunner::Content> ScriptedRunner::contents(SequenceId sequence) const {
    std::vector<Content> held;
    for (const Cell& cell : cells_) {
        if (cell.owners[sequence]) {
            held.push_back(static_cast<const Content&>(cell));
        }
    }
    std::sort(held.begin(), held.end(),
              [](const Content& left, const Content& right) { return left.position < right.position; });
    return held;
}

ScriptedRunner::Trace ScriptedRunner::trace_of(SequenceId sequence) const {
    Trace trace;
    for (const Content& content : contents(sequence)) {
        trace.add(content.trace);
    }
    return trace;
}

int ScriptedRunner::exact_length(SequenceId sequence) const {
    Trace cold;
    int length = 0;
    for (const Content& content : contents(sequence)) {
        if (content.trace.hash != cold.then(content.token).hash) {
            break;
        }
        cold.add(content.trace);
        ++length;
    }
    return length;
}

bool ScriptedRunner::has_seen(SequenceId sequence, char byte) const {
    return trace_of(sequence).bytes.test(byte);
}

std::map<int, Token> ScriptedRunner::held_by(SequenceId sequence) const {
    std::map<int, Token> held;
    for (const Cell& cell : cells_) {
        if (cell.owners[sequence]) {
            require(held.emplace(cell.position, cell.token).second, "two cells claim one position");
        }
    }
    return held;
}

Tokens ScriptedRunner::context(SequenceId sequence) const {
    Tokens tokens;
    for (const auto& [position, token] : held_by(sequence)) {
        require(position == count(tokens), "the sequence has a gap, and grows only at its end");
        tokens.push_back(token);
    }
    if (shape_.kind != MemoryKind::rewindable) {
        const Partial& partial = partials_.at(sequence);
        require(partial.tokens == tokens, "the window or state belongs to other tokens than the cells");
        require(partial.begin <= std::max(0, count(tokens) - shape_.window + 1), "the window has lost tokens");
    }
    return tokens;
}

Span ScriptedRunner::span(SequenceId sequence) const {
    const auto held = held_by(sequence);
    if (held.empty()) {
        return {};
    }
    const int end = held.rbegin()->first + 1;
    if (shape_.kind == MemoryKind::recurrent) {
        return {end - 1, end};
    }
    return {std::max(held.begin()->first, partials_.at(sequence).begin), end};
}

bool ScriptedRunner::remove(SequenceId sequence, int begin, int end) {
    Partial& partial = partials_.at(sequence);
    if (begin < count(partial.tokens) && end >= count(partial.tokens)) {
        if (shape_.kind == MemoryKind::recurrent && begin > 0) {
            return false;
        }
        partial.tokens.resize(begin);
        partial.begin = std::min(partial.begin, begin);
    }
    for (Cell& cell : cells_) {
        if (cell.position >= begin && cell.position < end) {
            cell.owners.reset(sequence);
        }
    }
    const auto is_free = [](const Cell& cell) { return cell.owners.none(); };
    cells_.erase(std::remove_if(cells_.begin(), cells_.end(), is_free), cells_.end());
    return true;
}

void ScriptedRunner::copy(SequenceId from, SequenceId to, int begin, int end) {
    for (Cell& cell : cells_) {
        if (cell.position >= begin && cell.position < end && cell.owners[from]) {
            cell.owners.set(to);
        }
    }
    Partial& partial = partials_.at(to) = partials_.at(from);
    if (shape_.kind == MemoryKind::window) {
        partial.tokens.resize(std::min(end, count(partial.tokens)));
    }
}

void ScriptedRunner::shift(SequenceId sequence, int begin, int end, int distance) {
    require(shape_.can_shift, "this model's memory cannot be shifted");
    shift_pending_ = true;
    for (Cell& cell : cells_) {
        if (cell.position >= begin && cell.position < end && cell.owners[sequence]) {
            cell.position += distance;
        }
    }
}

State ScriptedRunner::save(SequenceId sequence, int begin, int end) {
    const std::vector<Content> held = contents(sequence);
    require(shape_.kind == MemoryKind::rewindable || (begin == 0 && end == count(context(sequence))),
            "this memory is saved only whole");
    if (std::exchange(fails_to_save, false)) {
        throw std::bad_alloc();
    }
    if (std::exchange(shift_pending_, false)) {
        logits_.clear();
    }
    State state;
    for (const Content& content : held) {
        if (content.position >= begin && content.position < end) {
            const auto* bytes = reinterpret_cast<const uint8_t*>(&content);
            state.insert(state.end(), bytes, bytes + sizeof content);
        }
    }
    return state;
}

bool ScriptedRunner::restore(SequenceId sequence, const State& state) {
    std::vector<Content> saved(state.size() / sizeof(Content));
    std::copy(state.begin(), state.end(), reinterpret_cast<uint8_t*>(saved.data()));
    if (used_cells() + count(saved) > shape_.cells || refusals > 0) {
        refusals = std::max(refusals - 1, 0);
        return false;
    }
    Partial partial;
    for (const Content& content : saved) {
        cells_.push_back({content, {}});
        cells_.back().owners.set(sequence);
        partial.tokens.push_back(content.token);
    }
    if (shape_.kind != MemoryKind::rewindable) {
        partial.begin = shape_.kind == MemoryKind::window ? std::max(0, count(saved) - shape_.window) : 0;
        partials_.at(sequence) = partial;
    }
    return true;
}

State ScriptedRunner::save_checkpoint(SequenceId sequence) {
    const Tokens& tokens = partials_.at(sequence).tokens;
    State state(tokens.size() * sizeof(Token));
    std::copy_n(reinterpret_cast<const uint8_t*>(tokens.data()), state.size(), state.begin());
    return state;
}

bool ScriptedRunner::restore_checkpoint(SequenceId sequence, const State& state) {
    Partial& partial = partials_.at(sequence) = {};
    if (refusals > 0) {
        --refusals;
        return false;
    }
    partial.tokens.resize(state.size() / sizeof(Token));
    std::copy(state.begin(), state.end(), reinterpret_cast<uint8_t*>(partial.tokens.data()));
    // A saved window holds no more than the window itself.
    partial.begin = shape_.kind == MemoryKind::window ? std::max(0, count(partial.tokens) - shape_.window) : 0;
    return true;
}

} // namespace kcpp::scripted
