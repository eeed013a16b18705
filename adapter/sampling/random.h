#pragma once

#include <cmath>
#include <cstdint>

namespace kcpp {

// SplitMix64's output number `index`, counting from 0.
inline uint64_t splitmix64(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + ((index + 1) * 0x9E3779B97F4A7C15U);
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
}

// Streams tell apart the uses at one position. Those from 16 up are free for the sampler's callers.
constexpr int draw_stream = 0;
constexpr int xtc_stream = 1;

// A uniform number in [0, 1), the same on every platform, unlike the standard library's distributions.
inline double uniform_at(uint64_t seed, int position, int attempt, int stream) {
    const uint64_t bits = splitmix64(splitmix64(splitmix64(splitmix64(seed, 0), position), attempt), stream);
    return std::ldexp(static_cast<double>(bits >> 11U), -53);
}

} // namespace kcpp
