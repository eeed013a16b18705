// The small operations between products, each on one row of floats.
#pragma once

#include "adapter/kernels/simd/vectors.h"

namespace kcpp::kernels {

template <typename V> struct Rows {
    using Floats = typename V::Floats;

    // Calls `step` with each offset and its number of floats, which is a constant for all but the last.
    template <typename Step> static KCPP_INLINE void each_vector(int64_t size, Step step) {
        int64_t at = 0;
        for (; at + V::lanes <= size; at += V::lanes) {
            step(at, V::lanes);
        }
        if (at < size) {
            step(at, size - at);
        }
    }

    static KCPP_INLINE Floats read(const float* source, int64_t count) {
        Floats values{};
        std::memcpy(&values, source, count * sizeof(float));
        return values;
    }

    static KCPP_INLINE void write(float* target, int64_t count, Floats values) {
        std::memcpy(target, &values, count * sizeof(float));
    }

    static void widen(const ggml_fp16_t* input, float* output, int64_t size) {
        each_vector(size, [&](int64_t at, int64_t count) {
            ggml_fp16_t halves[V::lanes] = {};
            std::memcpy(halves, input + at, count * sizeof(ggml_fp16_t));
            write(output + at, count, V::from_halves(halves));
        });
    }

    static void normalize(const float* input, const float* weights, float epsilon, float* output, int64_t size) {
        Floats squares{};
        each_vector(size, [&](int64_t at, int64_t count) {
            const Floats values = read(input + at, count);
            squares = V::fma(values, values, squares);
        });
        const float scale = 1 / __builtin_sqrtf(V::sum_of(squares) / static_cast<float>(size) + epsilon);
        each_vector(size, [&](int64_t at, int64_t count) {
            const Floats values = read(input + at, count) * scale;
            write(output + at, count, weights != nullptr ? values * read(weights + at, count) : values);
        });
    }

    static void standardize(const float* input, const float* weights, float epsilon, float* output, int64_t size) {
        Floats sums{};
        each_vector(size, [&](int64_t at, int64_t count) { sums += read(input + at, count); });
        const float mean = V::sum_of(sums) / static_cast<float>(size);
        each_vector(size,
                    [&](int64_t at, int64_t count) { write(output + at, count, read(input + at, count) - mean); });
        normalize(output, weights, epsilon, output, size);
    }

    // The approximation by tanh, which is a logistic of twice its argument.
    static void gelu(const float* input, float* output, int64_t size) {
        constexpr float slope = 2 * 0.797884561F * log2_e;
        each_vector(size, [&](int64_t at, int64_t count) {
            const Floats values = read(input + at, count);
            const Floats factors = V::fma(values * values, V::splat(0.044715F * slope), V::splat(slope));
            write(output + at, count, values * logistic<V>(values * factors));
        });
    }

    static void add(const float* left, const float* right, float* output, int64_t size) {
        each_vector(size, [&](int64_t at, int64_t count) {
            write(output + at, count, read(left + at, count) + read(right + at, count));
        });
    }

    static void swiglu(const float* gate, const float* up, float* output, int64_t size) {
        each_vector(size, [&](int64_t at, int64_t count) {
            const Floats gates = read(gate + at, count);
            write(output + at, count, gates * logistic<V>(gates * log2_e) * read(up + at, count));
        });
    }

    static void hadamard(float* values, int64_t size) {
        const auto lane = lane_numbers<V>();
        const float scale = 1 / __builtin_sqrtf(static_cast<float>(size));
        for (int64_t at = 0; at < size; at += V::lanes) {
            Floats part = floats_at<V>(values + at) * scale;
            KCPP_UNROLL
            for (int32_t distance = 1; distance < V::lanes; distance *= 2) {
                part = V::permute(part, lane ^ distance) + ((lane & distance) != 0 ? -part : part);
            }
            store(values + at, part);
        }
        for (int64_t distance = V::lanes; distance < size; distance *= 2) {
            for (int64_t at = 0; at < size; at += V::lanes) {
                if ((at & distance) == 0) {
                    const Floats first = floats_at<V>(values + at);
                    const Floats second = floats_at<V>(values + at + distance);
                    store(values + at, first + second);
                    store(values + at + distance, first - second);
                }
            }
        }
    }

    static void turns(const float* frequencies, float position, float length, float* cosines, float* sines,
                      int64_t size) {
        for (int64_t at = 0; at < size; at += V::lanes) {
            const Floats angle = floats_at<V>(frequencies + at) * position;
            // Half turns are taken away in two parts, since a float holds too little of pi.
            const Floats half_turns = V::round(angle * 0.318309886F);
            const Floats rest =
                V::fma(half_turns, V::splat(8.74227766e-8F), V::fma(half_turns, V::splat(-3.14159274F), angle));
            const Floats square = rest * rest;
            Floats cosine = V::splat(1.0F);
            Floats sine = cosine;
            KCPP_UNROLL
            for (int term = 14; term > 0; term -= 2) {
                cosine = V::fma(cosine, square * (-1.0F / static_cast<float>(term * (term - 1))), V::splat(1.0F));
                sine = V::fma(sine, square * (-1.0F / static_cast<float>(term * (term + 1))), V::splat(1.0F));
            }
            const Floats signed_length = (V::nearest(half_turns) & 1) != 0 ? V::splat(-length) : V::splat(length);
            store(cosines + at, cosine * signed_length);
            store(sines + at, sine * rest * signed_length);
        }
    }

    static void rotate_neighbours(const float* input, const float* cosines, const float* sines, float* output,
                                  int64_t size) {
        each_vector(size, [&](int64_t at, int64_t count) {
            const Floats values = read(input + at, count);
            const Floats partners = V::permute(values, lane_numbers<V>() ^ 1);
            write(output + at, count, V::fma(partners, read(sines + at, count), values * read(cosines + at, count)));
        });
    }

    static void rotate_halves(const float* input, const float* cosines, const float* sines, float* output,
                              int64_t size) {
        each_vector(size / 2, [&](int64_t at, int64_t count) {
            const Floats first = read(input + at, count);
            const Floats second = read(input + size / 2 + at, count);
            const Floats cosine = read(cosines + at, count);
            const Floats sine = read(sines + at, count);
            write(output + at, count, V::fma(second, sine, first * cosine));
            write(output + size / 2 + at, count, V::fma(first, -sine, second * cosine));
        });
    }
};

} // namespace kcpp::kernels
