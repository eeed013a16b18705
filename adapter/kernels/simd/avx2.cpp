// The routines for AVX2 with FMA and F16C.
#include "adapter/kernels/simd/all_routines.h"

#include <immintrin.h>

namespace kcpp::kernels {
namespace {

struct Avx2 {
    static constexpr int64_t lanes = 8;
    static constexpr int64_t registers = 16;
    static constexpr bool sums_bytes_exactly = false;

    using Floats = float __attribute__((vector_size(32)));
    using Ints = int32_t __attribute__((vector_size(32)));
    using Words = uint32_t __attribute__((vector_size(32)));
    using Shorts = int16_t __attribute__((vector_size(32)));

    static Floats splat(float value) { return _mm256_set1_ps(value); }
    static Ints splat(int32_t value) { return Ints(_mm256_set1_epi32(value)); }
    static Floats from_halves(const void* halves) { return _mm256_cvtph_ps(load<__m128i>(halves)); }
    static Floats splat_half(const void* half) { return _mm256_cvtph_ps(_mm_set1_epi16(load<int16_t>(half))); }
    static Ints from_bytes(const void* bytes) {
        return Ints(_mm256_cvtepi8_epi32(_mm_set_epi64x(0, load<int64_t>(bytes))));
    }
    static __m128i to_shorts(Ints values) {
        return _mm_packs_epi32(_mm256_castsi256_si128(__m256i(values)), _mm256_extracti128_si256(__m256i(values), 1));
    }
    static void store_bytes(void* target, Ints values) {
        store(target, _mm_cvtsi128_si64(_mm_packs_epi16(to_shorts(values), _mm_setzero_si128())));
    }
    static void store_shorts(void* target, Ints values) { store(target, to_shorts(values)); }

    static Ints nearest(Floats values) { return Ints(_mm256_cvtps_epi32(values)); }
    static Floats round(Floats values) { return _mm256_round_ps(values, _MM_FROUND_NO_EXC); }
    static Floats times_power_of_two(Floats values, Floats power) {
        return values * Floats((Words(nearest(power)) + 127) << 23);
    }
    static Floats root(Floats values) { return _mm256_sqrt_ps(values); }
    static Floats fma(Floats left, Floats right, Floats sum) { return _mm256_fmadd_ps(left, right, sum); }
    static Floats max(Floats left, Floats right) { return _mm256_max_ps(left, right); }
    static Floats permute(Floats values, Ints order) { return _mm256_permutevar8x32_ps(values, __m256i(order)); }
    static bool any_above(Floats left, Floats right) { return _mm256_movemask_ps(Floats(left > right)) != 0; }

    template <typename Vector, typename Combine> static auto reduce(Vector values, Combine combine) {
        values = combine(values, Vector(_mm256_permute2f128_ps(Floats(values), Floats(values), 1)));
        values = combine(values, Vector(_mm256_permute_ps(Floats(values), 0x4E)));
        return combine(values, Vector(_mm256_permute_ps(Floats(values), 0xB1)))[0];
    }
    static float sum_of(Floats values) {
        return reduce(values, [](Floats a, Floats b) { return a + b; });
    }
    static int32_t sum_of(Ints values) {
        return static_cast<int32_t>(reduce(Words(values), [](Words a, Words b) { return a + b; }));
    }
    static float max_of(Floats values) { return reduce(values, max); }
    static int32_t max_of(Ints values) {
        return reduce(values, [](Ints a, Ints b) { return a > b ? a : b; });
    }

    // Each run of four lanes gets the sums of that run in a, b, c and d.
    static Floats sum_runs(Floats a, Floats b, Floats c, Floats d) {
        const Floats ab = _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b);
        const Floats cd = _mm256_unpacklo_ps(c, d) + _mm256_unpackhi_ps(c, d);
        return _mm256_shuffle_ps(ab, cd, 0x44) + _mm256_shuffle_ps(ab, cd, 0xEE);
    }
    // Run n of the result is the sum of the runs of parts[n].
    static Floats join_runs(const Floats* parts) {
        return _mm256_permute2f128_ps(parts[0], parts[1], 0x20) + _mm256_permute2f128_ps(parts[0], parts[1], 0x31);
    }

    // Sums of two products each, which saturate.
    static Shorts multiply_bytes(Words unsigned_bytes, Ints signed_bytes) {
        return Shorts(_mm256_maddubs_epi16(__m256i(unsigned_bytes), __m256i(signed_bytes)));
    }
    static Shorts multiply_signed_bytes(Words left, Ints right) {
        return multiply_bytes(Words(_mm256_abs_epi8(__m256i(left))),
                              Ints(_mm256_sign_epi8(__m256i(right), __m256i(left))));
    }
    static Ints dot_shorts(Ints sum, Ints left, Ints right) {
        auto result = Ints(_mm256_add_epi32(__m256i(sum), _mm256_madd_epi16(__m256i(left), __m256i(right))));
        // Keeps the compiler from putting off the additions, which would take more registers than there are.
        asm("" : "+x"(result));
        return result;
    }
};

} // namespace

const Routines& avx2_routines() {
    return all_routines<Avx2>;
}

} // namespace kcpp::kernels
