#pragma once

#include "adapter/kernels/simd/formats/format.h"

namespace kcpp::kernels {

struct Q8_0 {
    static constexpr ggml_type type = GGML_TYPE_Q8_0;
    static constexpr int64_t block_bytes = 34;
    static constexpr int64_t groups = 1;
    static constexpr int64_t spans = 1;
    static constexpr int bits = 8;
    static constexpr int zero = 128;
    static constexpr bool has_minimum = false;

    template <typename V>
    static KCPP_INLINE void decode(BlockRows<V> rows, int64_t /*group*/, WeightGroup<V>& weights) {
        weights.scales[0] = rows.half(0);
        KCPP_UNROLL
        for (int64_t word = 0; word < group_words; ++word) {
            weights.integers[word] = rows.word(2 + 4 * word) ^ 0x80808080;
        }
    }
};

} // namespace kcpp::kernels
