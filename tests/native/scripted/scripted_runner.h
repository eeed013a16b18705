// A runner that stores token ids in place of tensors. It keeps to the rules of llama.cpp's memory, and throws where
// that would silently compute from a damaged sequence.
#pragma once

#include "adapter/runner/runner.h"

#include <bitset>
#include <map>

namespace kcpp::scripted {

class ScriptedRunner final : public Runner {
  public:
    ScriptedRunner(const MemoryShape& shape, Clock::duration time_per_token, int added_words);

    const MemoryShape& shape() const override { return shape_; }
    DecodeResult decode(const Batch& batch, const std::function<bool()>& should_stop) override;
    const float* logits(int batch_index) override { return logits_.at(batch_index).data(); }
    Span span(SequenceId sequence) const override;
    bool remove(SequenceId sequence, int begin, int end) override;
    void copy(SequenceId from, SequenceId to, int begin, int end) override;
    void shift(SequenceId sequence, int begin, int end, int distance) override;
    bool has_pending_shift() const override { return shift_pending_; }
    State save(SequenceId sequence, int begin, int end) override;
    size_t saved_size(SequenceId sequence, int begin, int end) override { return save(sequence, begin, end).size(); }
    bool restore(SequenceId sequence, const State& state) override;
    State save_checkpoint(SequenceId sequence) override;
    size_t checkpoint_size(SequenceId sequence) override { return save_checkpoint(sequence).size(); }
    bool restore_checkpoint(SequenceId sequence, const State& state) override;
    // Any GGUF file for this architecture, or with no path none at all. Each set of adapters babbles its own way.
    std::shared_ptr<const Adapter> load_adapter(const AdapterFile& file) override;

    // What the model would see of the sequence. Throws if that has a gap, or disagrees with itself.
    Tokens context(SequenceId sequence) const;
    std::map<int, Token> held_by(SequenceId sequence) const;
    // How many of its first cells were computed just as a cold read of its tokens would compute them.
    int exact_length(SequenceId sequence) const;
    // Whether that byte went into any of its cells, even by way of cells that are gone.
    bool has_seen(SequenceId sequence, char byte) const;
    int used_cells() const { return count(cells_); }

    Clock::duration time_per_step{};
    std::vector<int> batch_sizes;           // of every decode so far
    std::function<void()> after_each_token; // lets a test act in the middle of a step
    int refusals = 0;                       // this many decodes, and restores, find no room though there is some
    bool fails_to_save = false;             // once
    int tokens_until_failure = -1;          // a decode throws there, with part of its batch stored

  private:
    // Stands for a cell's tensors, which depend on all that came before it when it was computed.
    struct Trace {
        uint64_t hash = 0;
        std::bitset<128> bytes;

        void add(const Trace& earlier);
        Trace then(Token token) const;
    };
    struct Content {
        Token token;
        int position;
        Trace trace;
        uint64_t adapters;
    };
    struct Cell : Content {
        std::bitset<256> owners;
    };
    // A window or a recurrent state, as the tokens that went into it. A window has forgotten those before `begin`.
    struct Partial {
        int begin = 0;
        Tokens tokens;
    };

    void validate(const Batch& batch) const;
    Tokens adapted_context(SequenceId sequence) const;
    void store(const BatchEntry& entry, Trace& before);
    std::vector<Content> contents(SequenceId sequence) const;
    Trace trace_of(SequenceId sequence) const;

    MemoryShape shape_;
    Clock::duration time_per_token_;
    int added_words_;
    bool shift_pending_ = false;
    std::vector<Cell> cells_;
    std::vector<Partial> partials_;
    std::map<int, std::vector<float>> logits_;
};

} // namespace kcpp::scripted
