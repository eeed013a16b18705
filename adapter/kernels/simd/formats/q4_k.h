#pragma once

#include "adapter/kernels/simd/formats/format.h"

namespace kcpp::kernels {

struct Q4_K {
    static constexpr ggml_type type = GGML_TYPE_Q4_K;
    static constexpr int64_t block_bytes = 144;
    static constexpr int64_t groups = 8;
    static constexpr int64_t spans = 1;
    static constexpr int bits = 4;
    static constexpr int zero = 0;
    static constexpr bool has_minimum = true;

    template <typename V> static KCPP_INLINE void decode(BlockRows<V> rows, int64_t group, WeightGroup<V>& weights) {
        decode_six_bit_scales(rows, group, weights);
        const auto shift = static_cast<uint32_t>(group % 2 * 4);
        KCPP_UNROLL
        for (int64_t word = 0; word < group_words; ++word) {
            weights.integers[word] = rows.word(16 + group / 2 * 32 + 4 * word) >> shift & low_nibbles;
        }
    }
};

} // namespace kcpp::kernels
