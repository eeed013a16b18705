// The routines for AVX-512 with VNNI.
#include "adapter/kernels/simd/all_routines.h"

#include <immintrin.h>

namespace kcpp::kernels {
namespace {

struct Avx512 {
    static constexpr int64_t lanes = 16;
    static constexpr int64_t registers = 32;
    static constexpr bool sums_bytes_exactly = true;

    using Floats = float __attribute__((vector_size(64)));
    using Ints = int32_t __attribute__((vector_size(64)));
    using Words = uint32_t __attribute__((vector_size(64)));

    static Floats splat(float value) { return _mm512_set1_ps(value); }
    static Ints splat(int32_t value) { return Ints(_mm512_set1_epi32(value)); }
    static Floats from_halves(const void* halves) { return _mm512_cvtph_ps(load<__m256i>(halves)); }
    static Floats splat_half(const void* half) { return _mm512_cvtph_ps(_mm256_set1_epi16(load<int16_t>(half))); }
    static Ints from_bytes(const void* bytes) { return Ints(_mm512_cvtepi8_epi32(load<__m128i>(bytes))); }
    static void store_bytes(void* target, Ints values) { store(target, _mm512_cvtepi32_epi8(__m512i(values))); }
    static void store_shorts(void* target, Ints values) { store(target, _mm512_cvtepi32_epi16(__m512i(values))); }

    static Ints nearest(Floats values) { return Ints(_mm512_cvtps_epi32(values)); }
    static Floats round(Floats values) { return _mm512_roundscale_ps(values, _MM_FROUND_NO_EXC); }
    static Floats times_power_of_two(Floats values, Floats power) { return _mm512_scalef_ps(values, power); }
    static Floats root(Floats values) { return _mm512_sqrt_ps(values); }
    static Floats fma(Floats left, Floats right, Floats sum) { return _mm512_fmadd_ps(left, right, sum); }
    static Floats max(Floats left, Floats right) { return _mm512_max_ps(left, right); }
    static Floats permute(Floats values, Ints order) { return _mm512_permutexvar_ps(__m512i(order), values); }
    static bool any_above(Floats left, Floats right) { return _mm512_cmp_ps_mask(left, right, _CMP_GT_OQ) != 0; }

    static float sum_of(Floats values) { return _mm512_reduce_add_ps(values); }
    static int32_t sum_of(Ints values) { return _mm512_reduce_add_epi32(__m512i(values)); }
    static float max_of(Floats values) { return _mm512_reduce_max_ps(values); }
    static int32_t max_of(Ints values) { return _mm512_reduce_max_epi32(__m512i(values)); }

    // Each run of four lanes gets the sums of that run in a, b, c and d.
    static Floats sum_runs(Floats a, Floats b, Floats c, Floats d) {
        const Floats ab = _mm512_unpacklo_ps(a, b) + _mm512_unpackhi_ps(a, b);
        const Floats cd = _mm512_unpacklo_ps(c, d) + _mm512_unpackhi_ps(c, d);
        return _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xEE);
    }
    // Run n of the result is the sum of the runs of parts[n].
    static Floats join_runs(const Floats* parts) {
        const auto halve = [](Floats a, Floats b) {
            return _mm512_shuffle_f32x4(a, b, 0x88) + _mm512_shuffle_f32x4(a, b, 0xDD);
        };
        return halve(halve(parts[0], parts[1]), halve(parts[2], parts[3]));
    }

    // With the intrinsics, GCC 12 copies the sum before and after each of these.
    static Ints dot_bytes(Ints sum, Words unsigned_bytes, Ints signed_bytes) {
        asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
        return sum;
    }
    static Ints dot_shorts(Ints sum, Ints left, Ints right) {
        asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
        return sum;
    }
};

} // namespace

const Routines& avx512_routines() {
    return all_routines<Avx512>;
}

} // namespace kcpp::kernels
