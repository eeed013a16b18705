// The one tiling of every quantized product: 32 columns of a panel are decoded into registers, and all tokens pass by.
// Each sum is built in the same order whatever the number of tokens or threads.
#pragma once

#include "adapter/kernels/simd/formats/format.h"

namespace kcpp::kernels {

template <typename V, typename Format> class Product {
  public:
    static void quantize(const float* input, int64_t groups, InputGroup* output, int64_t stride) {
        for (int64_t group = 0; group < groups; ++group) {
            quantize_group(input + group * group_size, output[group * stride]);
        }
    }

    static void multiply(const uint8_t* panel, int64_t groups, const InputGroup* inputs, int64_t tokens, float* sums) {
        std::memset(sums, 0, tokens * panel_rows * sizeof(float));
        if (tokens == 1) {
            alignas(cache_line) float in_registers[panel_rows] = {};
            multiply_blocks<true>(panel, groups, inputs, 1, in_registers);
            std::memcpy(sums, in_registers, sizeof in_registers);
        } else {
            multiply_blocks<false>(panel, groups, inputs, tokens, sums);
        }
    }

  private:
    using Floats = typename V::Floats;
    using Ints = typename V::Ints;

    // Vectors of rows whose decoded weights fit in half of the registers, and tokens whose chains hide the latency.
    static constexpr int64_t height = V::registers / 2 / group_words;
    static constexpr int64_t width = V::sums_bytes_exactly ? 3 : 1;
    static constexpr int64_t span_words = group_words / Format::spans;
    // Sums in 16 bits have no room for a full unsigned byte, so such weights are multiplied as signed.
    static constexpr bool is_signed = !V::sums_bytes_exactly && Format::bits == 8;
    static constexpr int zero = is_signed ? 0 : Format::zero;
    static constexpr int64_t group_bytes = Format::block_bytes * panel_rows / Format::groups;

    static KCPP_INLINE void quantize_group(const float* input, InputGroup& output) {
        constexpr int64_t vectors = group_size / V::lanes;
        Ints magnitudes{};
        KCPP_UNROLL
        for (int64_t vector = 0; vector < vectors; ++vector) {
            magnitudes = larger_magnitude<V>(magnitudes, floats_at<V>(input + vector * V::lanes));
        }
        const float largest = largest_of<V>(magnitudes);
        const float factor = factor_to(127, largest);
        Ints sums[Format::spans] = {};
        KCPP_UNROLL
        for (int64_t vector = 0; vector < vectors; ++vector) {
            // An input that is not finite reaches the result through the scale.
            const Ints rounded = factor == 0 ? Ints{} : V::nearest(floats_at<V>(input + vector * V::lanes) * factor);
            V::store_bytes(output.values + vector * V::lanes, rounded);
            sums[vector * Format::spans / vectors] += rounded;
        }
        output.scale = largest * (1.0F / 127);
        if constexpr (Format::has_minimum) {
            output.sum = output.scale * static_cast<float>(V::sum_of(sums[0]));
        }
        if constexpr (zero != 0) {
            for (int64_t span = 0; span < Format::spans; ++span) {
                output.start[span] = -zero * V::sum_of(sums[span]);
            }
        }
    }

    template <bool alone>
    static KCPP_INLINE void multiply_blocks(const uint8_t* block, int64_t groups, const InputGroup* inputs,
                                            int64_t tokens, float* sums) {
        for (int64_t first = 0; first < groups; first += Format::groups, block += Format::block_bytes * panel_rows) {
            if constexpr (alone) {
                // With one token, decoding is most of the work, and unrolling makes its shifts constant.
                KCPP_UNROLL
                for (int64_t group = 0; group < Format::groups; ++group) {
                    KCPP_UNROLL
                    for (int64_t row = 0; row < panel_rows; row += height * V::lanes) {
                        multiply_group({block, row}, group, inputs + first + group, 1, sums);
                    }
                }
            } else {
                _Pragma("GCC unroll 1") for (int64_t group = 0; group < Format::groups; ++group) {
                    _Pragma("GCC unroll 1") for (int64_t row = 0; row < panel_rows; row += height * V::lanes) {
                        multiply_group({block, row}, group, inputs + (first + group) * tokens, tokens, sums);
                    }
                }
            }
        }
    }

    template <int64_t offset, int64_t bytes> static KCPP_INLINE void prefetch_in_order(const uint8_t* base) {
        asm volatile("prefetcht1 %c1(%0)" ::"r"(base), "i"(offset));
        if constexpr (bytes > cache_line) {
            prefetch_in_order<offset + cache_line, bytes - cache_line>(base);
        }
    }

    static KCPP_INLINE void multiply_group(BlockRows<V> rows, int64_t group, const InputGroup* inputs, int64_t tokens,
                                           float* sums) {
        constexpr int64_t share = group_bytes * height * V::lanes / panel_rows;
        const uint8_t* fetched = rows.block + group * group_bytes + rows.row * (group_bytes / 8) / 4;
        // Compilers would gather a block's prefetches into one burst, of which the CPU drops most.
        asm volatile("" ::: "memory");
        prefetch_in_order<weight_lookahead, share>(fetched);
        WeightGroup<V> weights[height];
        KCPP_UNROLL
        for (int64_t vector = 0; vector < height; ++vector) {
            Format::decode(BlockRows<V>{rows.block, rows.row + vector * V::lanes}, group, weights[vector]);
        }
        int64_t token = 0;
        for (; token + width <= tokens; token += width) {
            accumulate<width>(weights, inputs + token, sums + token * panel_rows + rows.row);
        }
        if constexpr (width == 3) {
            if (tokens - token == 2) {
                accumulate<2>(weights, inputs + token, sums + token * panel_rows + rows.row);
            } else if (tokens - token == 1) {
                accumulate<1>(weights, inputs + token, sums + token * panel_rows + rows.row);
            }
        }
    }

    template <int64_t tokens>
    static KCPP_INLINE void accumulate(const WeightGroup<V>* weights, const InputGroup* inputs, float* sums) {
        Floats scaled[tokens * height];
        KCPP_UNROLL
        for (int64_t span = 0; span < Format::spans; ++span) {
            Ints dots[tokens * height];
            dot<tokens>(weights, inputs, span, dots);
            KCPP_UNROLL
            for (int64_t at = 0; at < tokens * height; ++at) {
                const Floats scale = weights[at % height].scales[span];
                scaled[at] =
                    span == 0 ? to_floats<V>(dots[at]) * scale : V::fma(to_floats<V>(dots[at]), scale, scaled[at]);
            }
        }
        KCPP_UNROLL
        for (int64_t at = 0; at < tokens * height; ++at) {
            const InputGroup& input = inputs[at / height];
            float* target = sums + at / height * panel_rows + at % height * V::lanes;
            Floats sum = floats_at<V>(target);
            if constexpr (Format::has_minimum) {
                sum = V::fma(-weights[at % height].minimum, V::splat(input.sum), sum);
            }
            *reinterpret_cast<Floats*>(target) = V::fma(scaled[at], V::splat(input.scale), sum);
        }
    }

    template <int64_t tokens>
    static KCPP_INLINE void dot(const WeightGroup<V>* weights, const InputGroup* inputs, int64_t span, Ints* dots) {
        KCPP_UNROLL
        for (int64_t at = 0; at < tokens * height; ++at) {
            dots[at] = zero == 0 ? Ints{} : V::splat(inputs[at / height].start[span]);
        }
        if constexpr (V::sums_bytes_exactly) {
            KCPP_UNROLL
            for (int64_t step = 0; step < span_words; ++step) {
                const int64_t word = span * span_words + step;
                KCPP_UNROLL
                for (int64_t at = 0; at < tokens * height; ++at) {
                    dots[at] = V::dot_bytes(dots[at], weights[at % height].integers[word],
                                            input_word(inputs[at / height], word));
                }
            }
        } else {
            static_assert(tokens * height == 1);
            dots[0] = dot_in_shorts(weights[0], inputs[0], span * span_words, dots[0]);
        }
    }

    static KCPP_INLINE Ints dot_in_shorts(const WeightGroup<V>& weights, const InputGroup& input, int64_t first,
                                          Ints sum) {
        // As many words as 16 bits can sum, for inputs up to 127.
        constexpr int64_t run = is_signed ? 1 : 128 >> Format::bits;
        KCPP_UNROLL
        for (int64_t start = 0; start < span_words; start += run) {
            typename V::Shorts shorts{};
            KCPP_UNROLL
            for (int64_t step = 0; step < run; ++step) {
                const int64_t word = first + start + step;
                if constexpr (is_signed) {
                    shorts += V::multiply_signed_bytes(weights.integers[word] ^ 0x80808080, input_word(input, word));
                } else {
                    shorts += V::multiply_bytes(weights.integers[word], input_word(input, word));
                }
            }
            sum = V::dot_shorts(sum, Ints(shorts), V::splat(0x00010001));
        }
        return sum;
    }

    static KCPP_INLINE Ints input_word(const InputGroup& input, int64_t word) {
        return V::splat(load<int32_t>(input.values + 4 * word));
    }
};

} // namespace kcpp::kernels
