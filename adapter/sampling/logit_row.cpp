#include "adapter/sampling/logit_row.h"

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

// The adapter is built for any x86-64, so GCC is asked for an AVX2 copy too, and the loader picks one. Neither fuses
// multiplications, so both give the same bits. The loader would pick before the thread sanitizer has started.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define KCPP_WIDE __attribute__((target_clones("avx2", "default"), flatten))
#else
#define KCPP_WIDE
#endif

namespace kcpp {
namespace {

template <typename To, typename From> To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

// All ones or all zeros. GCC makes a branch of a conditional expression here, and then does not vectorise.
inline uint32_t bits_if(bool condition) {
    return 0U - static_cast<uint32_t>(condition);
}

// exp(x) for x <= 0, within a few millionths of its value, and 0 from -87 down.
inline float exp_of_negative(float x) {
    constexpr float log2_e = 1.44269504F;
    const float power = x * log2_e;
    // Floats of this size have no fraction, so the sum is rounded, and its lowest bits hold the whole power.
    constexpr float rounder = 3 << 22;
    const float rounded = power + rounder;
    const float rest = power - (rounded - rounder);
    // A minimax fit of 2^rest from -0.5 to 0.5, exact at 0.
    const float fit =
        1 + (rest * (0.693124190F + (rest * (0.240240986F + (rest * (0.055906458F + (rest * 0.009582864F)))))));
    return same_bits<float>((same_bits<uint32_t>(fit) + (same_bits<uint32_t>(rounded) << 23)) & bits_if(x > -87));
}

// A compiler may not reorder a running sum or maximum of floats, but it can vectorise many of them side by side.
constexpr int lane_count = 256;
using Lanes = std::array<float, lane_count>;

template <typename Fold> Lanes fold_in_lanes(const LogitRow& row, float initial, Fold fold) {
    Lanes lanes;
    lanes.fill(initial);
    for (int start = 0; start < count(row); start += lane_count) {
        const float* logits = row.data() + start;
        const int length = std::min(count(row) - start, lane_count);
        for (int lane = 0; lane < length; ++lane) {
            lanes[lane] = fold(lanes[lane], logits[lane]);
        }
    }
    return lanes;
}

// A table, because baseline x86-64 cannot shift each element of a vector by its own amount.
constexpr std::array<uint32_t, 32> single_bits = [] {
    std::array<uint32_t, 32> bits{};
    for (int bit = 0; bit < 32; ++bit) {
        bits[bit] = uint32_t{1} << bit;
    }
    return bits;
}();

} // namespace

KCPP_WIDE void copy_logits(const float* logits, int size, LogitRow& row) {
    row.resize(size);
    std::transform(logits, logits + size, row.begin(), [](float logit) {
        const float capped = logit > logit_limit ? logit_limit : logit;
        return logit >= -logit_limit ? capped : dropped;
    });
}

KCPP_WIDE void apply_guidance(LogitRow& row, const float* negative_logits, float scale) {
    for (int token = 0; token < count(row); ++token) {
        const float mixed = negative_logits[token] + (scale * (row[token] - negative_logits[token]));
        row[token] = std::abs(mixed) <= logit_limit ? mixed : row[token];
    }
}

KCPP_WIDE void drop_unless_allowed(LogitRow& row, const TokenMask& allowed) {
    for (int start = 0; start < count(row); start += 32) {
        const auto bits = static_cast<uint32_t>(allowed.words()[start / 64] >> (start % 64));
        float* logits = row.data() + start;
        const int length = std::min(count(row) - start, 32);
        for (int bit = 0; bit < length; ++bit) {
            const uint32_t kept = bits_if((bits & single_bits[bit]) != 0);
            logits[bit] =
                same_bits<float>((same_bits<uint32_t>(logits[bit]) & kept) | (same_bits<uint32_t>(dropped) & ~kept));
        }
    }
}

KCPP_WIDE int next_at_least(const LogitRow& row, int start, float bar) {
    constexpr int block = 32;
    for (; start + block <= count(row); start += block) {
        const float* logits = row.data() + start;
        uint32_t hits = 0;
        for (int index = 0; index < block; ++index) {
            hits |= bits_if(logits[index] >= bar);
        }
        if (hits != 0) {
            break;
        }
    }
    while (start < count(row) && row[start] < bar) {
        ++start;
    }
    return start;
}

KCPP_WIDE float max_of(const LogitRow& row) {
    const Lanes lanes = fold_in_lanes(row, dropped, [](float max, float logit) { return logit > max ? logit : max; });
    return *std::max_element(lanes.begin(), lanes.end());
}

KCPP_WIDE double total_weight(const LogitRow& row, float max) {
    const Lanes lanes =
        fold_in_lanes(row, 0, [max](float sum, float logit) { return sum + exp_of_negative(logit - max); });
    return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

KCPP_WIDE void fill_weights(const LogitRow& row, float max, std::vector<float>& weights) {
    weights.resize(row.size());
    std::transform(row.begin(), row.end(), weights.begin(),
                   [max](float logit) { return exp_of_negative(logit - max); });
}

} // namespace kcpp
