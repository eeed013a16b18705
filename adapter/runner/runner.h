// What computes logits and holds sequences. The rules stated here are llama.cpp's; the tests hold the real runner
// and the scripted one to them alike.
#pragma once

#include "adapter/adapters/adapter_set.h"
#include "adapter/pulse.h"

#include <functional>
#include <limits>
#include <vector>

namespace kcpp {

using SequenceId = int;
constexpr SequenceId no_sequence = -1;
constexpr int to_the_end = std::numeric_limits<int>::max();

enum class MemoryKind : uint8_t {
    rewindable, // keeps every token, so any tail can be removed
    window,     // forgets tokens that have left the window, so only a short tail can be removed
    recurrent,  // keeps one state for the whole sequence, so no tail can be removed
};

struct MemoryShape {
    MemoryKind kind = MemoryKind::rewindable;
    int window = 0;
    int cells = 0;      // tokens in all sequences together; a shared one counts once
    int sequences = 0;  // ids are below this
    int batch_size = 0; // the most entries in one decode
    int outputs = 0;    // the most of them that want logits
    bool can_shift = false;
    double cell_bytes = 0;
    int rollback = 0; // a recurrent sequence can lose this many tokens, just after a step that had more of it
};

struct Segment;

struct BatchEntry {
    Token token;
    int position;
    SequenceId sequence;
    bool wants_logits;
    const Segment* segment = nullptr; // for a cell of an image or a sound, with its place in that
    int row = 0;
};
using Batch = std::vector<BatchEntry>;

enum class DecodeResult : uint8_t {
    done,
    no_room,     // nothing was stored
    interrupted, // any part may have been stored, and a recurrent state may be half updated
};

// The positions that a sequence holds. A recurrent one reports only its last.
struct Span {
    int begin = 0;
    int end = 0;
};

using State = std::vector<uint8_t>;

// Used by one thread only.
class Runner {
  public:
    virtual ~Runner() = default;

    virtual const MemoryShape& shape() const = 0;

    // A sequence grows only at its end. Throws on an invalid batch or a failed computation, after which the
    // batch's sequences must be cleared. `should_stop` is polled while computing, where the device allows.
    virtual DecodeResult decode(const Batch& batch, const std::function<bool()>& should_stop) = 0;
    // One value for each token of the vocabulary, valid until the next decode, or a save after a shift.
    virtual const float* logits(int batch_index) = 0;

    virtual Span span(SequenceId sequence) const = 0;
    // False, with nothing changed, for the tail of a recurrent sequence. True for a window that is then too short.
    virtual bool remove(SequenceId sequence, int begin, int end) = 0;
    // Lets `to` share those cells, at no cost. A recurrent state is shared as it stands, whatever the range.
    virtual void copy(SequenceId from, SequenceId to, int begin, int end) = 0;
    // Moves cells for every sequence that shares them. The work is done at the start of the next decode.
    virtual void shift(SequenceId sequence, int begin, int end, int distance) = 0;
    virtual bool has_pending_shift() const = 0;

    // A copy of those cells. Memory that cannot be rewound is saved only whole.
    virtual State save(SequenceId sequence, int begin, int end) = 0;
    virtual size_t saved_size(SequenceId sequence, int begin, int end) = 0;
    // Adds them to a sequence that lacks them, in new cells at the positions that they had. False, with nothing
    // added, if there is no room.
    virtual bool restore(SequenceId sequence, const State& state) = 0;

    // The part of a sequence that cannot be rewound: its window, or its recurrent state.
    virtual State save_checkpoint(SequenceId sequence) = 0;
    virtual size_t checkpoint_size(SequenceId sequence) = 0;
    // Replaces that part. The caller then removes what follows the checkpoint. False if there is no room.
    virtual bool restore_checkpoint(SequenceId sequence, const State& state) = 0;

    // Throws LoadFailed.
    virtual std::shared_ptr<const Adapter> load_adapter(const AdapterFile& /*file*/) {
        throw LoadFailed("this kind of model takes no adapters. Leave it out");
    }
    // For every later decode. A sequence must be read with one set throughout.
    void use_adapters(const AdapterSet& adapters) {
        if (adapters.key() != adapters_.key()) {
            apply_adapters(adapters);
            adapters_ = adapters;
        }
    }
    const AdapterSet& adapters() const { return adapters_; }

    Pulse pulse; // for whoever works with this model, on any thread

  private:
    virtual void apply_adapters(const AdapterSet& /*adapters*/) {}

    AdapterSet adapters_;
};

} // namespace kcpp
