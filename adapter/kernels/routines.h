// What each instruction set implements. The drivers share out the work, and call these on one piece of it.
#pragma once

#include <ggml.h>

#include <cstddef>
#include <cstdint>

namespace kcpp::kernels {

constexpr int64_t panel_rows = 32;
constexpr int64_t group_size = 32;
constexpr int64_t cache_line = 64;
constexpr int64_t most_lanes = 16;

// 32 inputs of a product, rounded to 8 bits.
struct InputGroup {
    int8_t values[group_size];
    float scale;
    float sum;        // for types that subtract a minimum from their weights
    int32_t start[2]; // what the weights' zero point takes from each dot product
};

struct ProductRoutines {
    // Writes `groups` groups, `stride` apart.
    void (*quantize)(const float* input, int64_t groups, InputGroup* output, int64_t stride);
    // Inputs are ordered by group, then by token. `sums` gets `panel_rows` floats for each token.
    void (*multiply)(const uint8_t* panel, int64_t groups, const InputGroup* inputs, int64_t tokens, float* sums);
};

// The keys or the values of one layer.
struct CacheView {
    const uint8_t* data;
    int64_t cell_stride;
    int64_t head_stride;
    int64_t size;
    bool quantized; // Q8_0, or else F16
};

// Tokens that attend to one list of cells. A row is one query head of one token: the `group` heads that share a
// key/value head are neighbours, and a token's rows follow those of the token before.
struct AttentionSlice {
    const uint8_t* queries;
    int64_t token_stride;
    int64_t head_stride;
    CacheView keys;
    CacheView values;
    const uint8_t* mask; // F16, a column for each entry of the list; may be null
    int64_t mask_stride;
    const int32_t* cells; // negative for padding; null if a column is its own cell
    int64_t columns;
    int64_t tokens;
    int64_t cache_heads;
    int64_t group;
    float scale;
    float softcap;
};

struct Range {
    int64_t begin;
    int64_t end;
};

// A row's softmax over some columns is kept as its weighted values, followed by this.
struct alignas(cache_line) SoftmaxTotals {
    float lane_weights[most_lanes];
    float weight;
    float peak; // the score, in powers of two, that has weight 1
};
constexpr int64_t totals_floats = sizeof(SoftmaxTotals) / sizeof(float);
constexpr float no_peak = -1e30F;
constexpr float log2_e = 1.44269504F;

constexpr int64_t most_head_size = 576;
constexpr int64_t most_narrow_rows = 12;
constexpr int64_t most_narrow_columns = 256;
constexpr int64_t wide_row_step = 2 * most_lanes;
constexpr int64_t wide_columns = 64;

struct Routines {
    // Null for a type that has no kernel.
    const ProductRoutines* (*product)(ggml_type type);

    // Few rows: every head at once, so that the cache is read in the order in which it lies.
    void (*attend_narrow)(const AttentionSlice& slice, Range columns, float* partials);
    // Many rows of one head. `scratch` holds `wide_scratch_floats`.
    void (*attend_wide)(const AttentionSlice& slice, int64_t head, Range rows, Range columns, float* partials,
                        float* scratch);
    // Joins `count` partial results, `stride` floats apart. `sink` is a score that takes weight and adds no value.
    void (*join)(const float* partials, int64_t count, int64_t stride, int64_t size, float sink, float* output);

    void (*widen)(const ggml_fp16_t* input, float* output, int64_t size);
    // `weights` may be null.
    void (*normalize)(const float* input, const float* weights, float epsilon, float* output, int64_t size);
    // The same, after taking the mean away.
    void (*standardize)(const float* input, const float* weights, float epsilon, float* output, int64_t size);
    void (*gelu)(const float* input, float* output, int64_t size);
    void (*add)(const float* left, const float* right, float* output, int64_t size);
    void (*swiglu)(const float* gate, const float* up, float* output, int64_t size);
    // In place. `size` is a power of two, and at least `most_lanes`.
    void (*hadamard)(float* values, int64_t size);
    // All three arrays are padded to a multiple of `most_lanes`.
    void (*turns)(const float* frequencies, float position, float length, float* cosines, float* sines, int64_t size);
    // Each takes a cosine and a signed sine for every element.
    void (*rotate_neighbours)(const float* input, const float* cosines, const float* sines, float* output,
                              int64_t size);
    void (*rotate_halves)(const float* input, const float* cosines, const float* sines, float* output, int64_t size);
};

// How far ahead of a product its weights are fetched. Any nearer, and memory idles while a few tokens are computed.
constexpr int64_t weight_lookahead = 16384;

// Into the second-level cache, which can wait for more lines at once than the first. The address need not exist.
[[gnu::always_inline]] static inline void prefetch([[maybe_unused]] const void* base, [[maybe_unused]] int64_t offset) {
#ifdef __GNUC__
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + offset), 0, 2);
#endif
}

static constexpr int64_t divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

static constexpr int64_t round_up(int64_t value, int64_t multiple) {
    return divide_up(value, multiple) * multiple;
}

static constexpr int64_t wide_scratch_floats(int64_t rows, int64_t key_size, int64_t value_size) {
    return round_up(rows, wide_row_step) * (key_size / 2 + value_size + 3) + wide_columns * (key_size + value_size) / 2;
}

// Each may be called only on a CPU that has the instructions.
const Routines& avx2_routines();
const Routines& avx512_routines();

} // namespace kcpp::kernels
