#pragma once

#include "adapter/kernels/simd/formats/format.h"

namespace kcpp::kernels {

struct Q6_K {
    static constexpr ggml_type type = GGML_TYPE_Q6_K;
    static constexpr int64_t block_bytes = 210;
    static constexpr int64_t groups = 8;
    static constexpr int64_t spans = 2;
    static constexpr int bits = 6;
    static constexpr int zero = 32;
    static constexpr bool has_minimum = false;

    template <typename V> static KCPP_INLINE void decode(BlockRows<V> rows, int64_t group, WeightGroup<V>& weights) {
        const auto scales = rows.word(192 + group / 2 * 4) << static_cast<uint32_t>(16 - group % 2 * 16);
        weights.scales[0] = rows.half(208) * to_floats<V>(typename V::Ints(scales << 8) >> 24);
        weights.scales[1] = rows.half(208) * to_floats<V>(typename V::Ints(scales) >> 24);
        const auto low_shift = static_cast<uint32_t>(group / 2 % 2 * 4);
        const auto high_shift = static_cast<uint32_t>(group % 4 * 2);
        KCPP_UNROLL
        for (int64_t word = 0; word < group_words; ++word) {
            const auto low = rows.word(group / 4 * 64 + group % 2 * 32 + 4 * word) >> low_shift;
            const auto high = rows.word(128 + group / 4 * 32 + 4 * word) >> high_shift << 4;
            weights.integers[word] = (low & low_nibbles) | (high & 0x30303030);
        }
    }
};

} // namespace kcpp::kernels
