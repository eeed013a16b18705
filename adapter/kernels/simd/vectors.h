// Helpers over an instruction set `V`, which avx2.cpp and avx512.cpp define.
//
// This folder is compiled once for each set, and the linker must never merge code of the two. So every function here
// is static or a template over `V`, and none calls the standard library's templates.
#pragma once

#include "adapter/kernels/routines.h"

#include <cmath>
#include <cstring>

// Register tiles are arrays, which stay in registers only if every loop over them is unrolled and inlined.
#define KCPP_UNROLL _Pragma("GCC unroll 16")
#define KCPP_INLINE __attribute__((always_inline)) inline

namespace kcpp::kernels {

template <typename Value> static KCPP_INLINE Value load(const void* source) {
    Value value;
    std::memcpy(&value, source, sizeof value);
    return value;
}

template <typename Value> static KCPP_INLINE void store(void* target, Value value) {
    std::memcpy(target, &value, sizeof value);
}

static KCPP_INLINE int64_t lesser(int64_t left, int64_t right) {
    return left < right ? left : right;
}

template <typename V> KCPP_INLINE typename V::Floats floats_at(const void* source) {
    return load<typename V::Floats>(source);
}

template <typename V> KCPP_INLINE typename V::Floats to_floats(typename V::Ints values) {
    return __builtin_convertvector(values, typename V::Floats);
}

template <typename V> KCPP_INLINE typename V::Ints lane_numbers() {
    constexpr int32_t numbers[most_lanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load<typename V::Ints>(numbers);
}

// Compares bits, so that a NaN is the largest and cannot get lost.
template <typename V>
KCPP_INLINE typename V::Ints larger_magnitude(typename V::Ints largest, typename V::Floats values) {
    const auto magnitude = typename V::Ints(values) & INT32_MAX;
    return magnitude > largest ? magnitude : largest;
}

template <typename V> KCPP_INLINE float largest_of(typename V::Ints magnitudes) {
    const int32_t bits = V::max_of(magnitudes);
    return load<float>(&bits);
}

// The factor that takes `largest` to `limit`, or 0 where that would overflow.
static KCPP_INLINE float factor_to(float limit, float largest) {
    return largest > 1e-30F ? limit / largest : 0;
}

// For powers up to 127, with a relative error under 3e-7. Below -80 the result is 0, which keeps denormals out.
template <typename V> KCPP_INLINE typename V::Floats power_of_two(typename V::Floats power) {
    const auto whole = V::round(power);
    const auto rest = power - whole;
    auto result = V::fma(rest, V::splat(1.3276472e-3F), V::splat(9.6755413e-3F));
    result = V::fma(result, rest, V::splat(5.5507133e-2F));
    result = V::fma(result, rest, V::splat(2.4022120e-1F));
    result = V::fma(result, rest, V::splat(6.9314697e-1F));
    result = V::fma(result, rest, V::splat(1.0F));
    return power < -80.0F ? V::splat(0.0F) : V::times_power_of_two(result, whole);
}

// 1 / (1 + 2 ^ -power)
template <typename V> KCPP_INLINE typename V::Floats logistic(typename V::Floats power) {
    return 1.0F / (1.0F + power_of_two<V>(power < -126.0F ? V::splat(126.0F) : -power));
}

} // namespace kcpp::kernels
