// What both attention routines need: reading the cache and the mask, and joining partial softmaxes.
#pragma once

#include "adapter/kernels/simd/vectors.h"

namespace kcpp::kernels {

constexpr uint16_t hidden_half = 0xFC00; // minus infinity

// One vector of a cached key or value. `first` is a multiple of the lanes.
template <typename V, bool quantized> KCPP_INLINE typename V::Floats cached_floats(const uint8_t* row, uint64_t first) {
    if constexpr (quantized) {
        const uint8_t* block = row + first / 32 * 34;
        return to_floats<V>(V::from_bytes(block + 2 + first % 32)) * V::splat_half(block);
    } else {
        return V::from_halves(row + 2 * first);
    }
}

static KCPP_INLINE int64_t head_bytes(const CacheView& cache) {
    return cache.quantized ? cache.size / 32 * 34 : cache.size * 2;
}

static KCPP_INLINE int64_t cell_at(const AttentionSlice& slice, int64_t column) {
    return slice.cells != nullptr ? slice.cells[column] : column;
}

static KCPP_INLINE uint16_t mask_at(const AttentionSlice& slice, int64_t token, int64_t column) {
    return slice.mask != nullptr ? load<uint16_t>(slice.mask + token * slice.mask_stride + 2 * column) : 0;
}

static KCPP_INLINE const float* query_of(const AttentionSlice& slice, int64_t head, int64_t token, int64_t member) {
    return reinterpret_cast<const float*>(slice.queries + token * slice.token_stride +
                                          (head * slice.group + member) * slice.head_stride);
}

// Scores are kept in powers of two. `limit` times tanh(score / limit) is the same in any unit.
template <typename V> KCPP_INLINE typename V::Floats capped(typename V::Floats scores, float softcap) {
    return (logistic<V>(scores * (2 / softcap)) - 0.5F) * (2 * softcap * log2_e);
}

// A hidden cell may hold anything, a NaN too.
template <typename V> KCPP_INLINE typename V::Floats masked(typename V::Floats scores, typename V::Floats mask) {
    return mask == -INFINITY ? mask : V::fma(mask, V::splat(log2_e), scores);
}

template <typename V>
void join(const float* partials, int64_t count, int64_t stride, int64_t size, float sink, float* output) {
    const auto totals = [&](int64_t part) {
        return reinterpret_cast<const SoftmaxTotals*>(partials + part * stride + size);
    };
    float peak = sink * log2_e;
    for (int64_t part = 0; part < count; ++part) {
        peak = totals(part)->peak > peak ? totals(part)->peak : peak;
    }
    float weight = power_of_two<V>(V::splat(sink * log2_e - peak))[0];
    for (int64_t part = 0; part < count; ++part) {
        const auto factor = power_of_two<V>(V::splat(totals(part)->peak - peak));
        weight += factor[0] * totals(part)->weight;
        for (int64_t at = 0; at < size; at += V::lanes) {
            const auto before = part == 0 ? V::splat(0.0F) : floats_at<V>(output + at);
            store(output + at, V::fma(floats_at<V>(partials + part * stride + at), factor, before));
        }
    }
    const float inverse = weight == 0 ? 0 : 1 / weight;
    for (int64_t at = 0; at < size; at += V::lanes) {
        store(output + at, floats_at<V>(output + at) * inverse);
    }
}

} // namespace kcpp::kernels
