#pragma once

#include "adapter/kernels/simd/formats/format.h"

namespace kcpp::kernels {

struct Q4_0 {
    static constexpr ggml_type type = GGML_TYPE_Q4_0;
    static constexpr int64_t block_bytes = 18;
    static constexpr int64_t groups = 1;
    static constexpr int64_t spans = 1;
    static constexpr int bits = 4;
    static constexpr int zero = 8;
    static constexpr bool has_minimum = false;

    template <typename V>
    static KCPP_INLINE void decode(BlockRows<V> rows, int64_t /*group*/, WeightGroup<V>& weights) {
        weights.scales[0] = rows.half(0);
        KCPP_UNROLL
        for (int64_t word = 0; word < group_words / 2; ++word) {
            const auto nibbles = rows.word(2 + 4 * word);
            weights.integers[word] = nibbles & low_nibbles;
            weights.integers[word + group_words / 2] = nibbles >> 4 & low_nibbles;
        }
    }
};

} // namespace kcpp::kernels
