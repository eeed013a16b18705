// A format turns one block of a panel into small unsigned integers and their scales, 32 columns at a time.
// A lane is a row of the matrix, so a format reads like scalar code on the 32-bit words of ggml's block.
//
//   type, block_bytes, groups   ggml's type, the size of its block, and the groups of 32 columns in it
//   spans                       how many scales a group has
//   bits, zero, has_minimum     a weight is scale * (integer - zero) - minimum
#pragma once

#include "adapter/kernels/simd/vectors.h"

namespace kcpp::kernels {

constexpr int64_t group_words = group_size / 4;
constexpr uint32_t low_nibbles = 0x0F0F0F0F;

template <typename V> struct WeightGroup {
    typename V::Words integers[group_words];
    typename V::Floats scales[2];
    typename V::Floats minimum;
};

// The rows of a panel's block that begin at `row`, as many as there are lanes.
template <typename V> struct BlockRows {
    const uint8_t* block;
    int64_t row;

    // Each takes the field's offset in ggml's block.
    KCPP_INLINE typename V::Words word(int64_t offset) const {
        return load<typename V::Words>(block + offset * panel_rows + row * 4);
    }
    KCPP_INLINE typename V::Floats half(int64_t offset) const {
        return V::from_halves(block + offset * panel_rows + row * 2);
    }
};

// Q4_K and Q5_K begin alike: two halves, then a 6-bit scale and minimum for each of eight groups.
template <typename V>
KCPP_INLINE void decode_six_bit_scales(BlockRows<V> rows, int64_t group, WeightGroup<V>& weights) {
    using Ints = typename V::Ints;
    const auto shift = static_cast<uint32_t>(group % 4 * 8);
    auto scale = rows.word(4) >> shift;
    auto minimum = rows.word(8) >> shift;
    if (group >= 4) {
        const auto low = rows.word(12) >> shift;
        scale = (low & 0x0F) | (scale >> 2 & 0x30);
        minimum = (low >> 4 & 0x0F) | (minimum >> 2 & 0x30);
    } else {
        scale &= 0x3F;
        minimum &= 0x3F;
    }
    weights.scales[0] = rows.half(0) * to_floats<V>(Ints(scale));
    weights.minimum = rows.half(2) * to_floats<V>(Ints(minimum));
}

} // namespace kcpp::kernels
