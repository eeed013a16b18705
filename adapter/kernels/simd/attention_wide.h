// Attention for many rows, as in reading a prompt. It is bound by arithmetic, so both products are done on pairs of
// 16-bit integers, at twice the rate of floats. A lane is a row, so the softmax never has to look across lanes.
#pragma once

#include "adapter/kernels/simd/attention_parts.h"

namespace kcpp::kernels {

template <typename V> class WideAttention {
  public:
    static void attend(const AttentionSlice& slice, int64_t head, Range rows, Range columns, float* partials,
                       float* scratch) {
        WideAttention attention(slice, head, rows, scratch);
        for (int64_t row = rows.begin; row < rows.end; row += band_rows) {
            attention.start(attention.band_at(row));
        }
        for (int64_t column = columns.begin; column < columns.end; column += tile) {
            attention.attend_tile({column, lesser(column + tile, columns.end)});
        }
        attention.write(partials);
    }

  private:
    using Floats = typename V::Floats;
    using Ints = typename V::Ints;
    using Words = typename V::Words;
    static constexpr int64_t tile = wide_columns;
    static constexpr int64_t band_rows = 2 * V::lanes;
    static constexpr int64_t depth = V::registers / 4;

    // Queries and keys get this Euclidean length, so no element passes 16 bits and no dot product 31.
    static constexpr float vector_length = 32000;
    // A tile of weights times values just fits in 31 bits.
    static constexpr float largest_weight = 8191;
    static constexpr float largest_value = 4095;

    // Rows that are computed together, in two vectors. Each array has such a pair for each of its elements.
    struct Band {
        Range rows;
        Floats* scale;
        Floats* peak;
        Floats* weight;
        Floats* sums;
        Ints* queries;
    };

    enum class Sight : uint8_t { none, some, all };

    WideAttention(const AttentionSlice& slice, int64_t head, Range rows, float* scratch)
        : slice_(slice), head_(head), rows_(rows), key_pairs_(slice.keys.size / 2),
          keys_(reinterpret_cast<uint8_t*>(scratch)), values_(keys_ + tile * slice.keys.size * 2),
          bands_(reinterpret_cast<Floats*>(values_ + tile * slice.values.size * 2)) {}

    Band band_at(int64_t row) const {
        Floats* base = bands_ + (row - rows_.begin) / V::lanes * (3 + slice_.values.size + key_pairs_);
        return {{row, lesser(row + band_rows, rows_.end)},
                base,
                base + 2,
                base + 4,
                base + 6,
                reinterpret_cast<Ints*>(base + 6 + 2 * slice_.values.size)};
    }

    // Writes 16-bit integers, and returns what they must be multiplied by.
    static float to_fixed_length(const float* query, int64_t size, uint8_t* shorts) {
        Floats squares{};
        for (int64_t at = 0; at < size; at += V::lanes) {
            squares = V::fma(floats_at<V>(query + at), floats_at<V>(query + at), squares);
        }
        const float length = __builtin_sqrtf(V::sum_of(squares));
        const float factor = factor_to(vector_length, length);
        for (int64_t at = 0; at < size; at += V::lanes) {
            V::store_shorts(shorts + 2 * at, V::nearest(floats_at<V>(query + at) * factor));
        }
        return length * (1 / vector_length);
    }

    void start(const Band& band) const {
        std::memset(band.scale, 0, (3 + slice_.values.size + key_pairs_) * 2 * sizeof(Floats));
        band.peak[0] = band.peak[1] = V::splat(no_peak);
        auto* pairs = reinterpret_cast<uint8_t*>(band.queries);
        for (int64_t row = band.rows.begin; row < band.rows.end; ++row) {
            const int64_t lane = row - band.rows.begin;
            const float* query = query_of(slice_, head_, row / slice_.group, row % slice_.group);
            uint8_t shorts[2 * most_head_size];
            const float scale = to_fixed_length(query, slice_.keys.size, shorts);
            reinterpret_cast<float*>(band.scale)[lane] = scale * slice_.scale * log2_e;
            for (int64_t pair = 0; pair < key_pairs_; ++pair) {
                std::memcpy(pairs + 4 * (pair * band_rows + lane), shorts + 4 * pair, 4);
            }
        }
    }

    void attend_tile(Range columns) {
        bool loaded = false;
        for (int64_t row = rows_.begin; row < rows_.end; row += band_rows) {
            const Band band = band_at(row);
            const Sight sight = sight_of(band, columns);
            if (sight == Sight::none) {
                continue;
            }
            if (!loaded) {
                load_tile(columns);
                loaded = true;
            }
            score(band);
            if (slice_.softcap != 0) {
                for (Floats& scores : scores_) {
                    scores = capped<V>(scores, slice_.softcap);
                }
            }
            if (sight == Sight::some) {
                apply_mask(band, columns);
            }
            Floats decay[2];
            Floats unit[2];
            weigh(band, decay, unit);
            gather(band, decay, unit);
        }
    }

    // For a last, partial tile. Among packed inputs, only the last few can see it.
    bool sees_any(const Band& band, Range columns) const {
        int visible = 0;
        for (int64_t token = band.rows.begin / slice_.group; visible == 0 && token * slice_.group < band.rows.end;
             ++token) {
            for (int64_t column = columns.begin; column < columns.end; ++column) {
                visible |= mask_at(slice_, token, column) ^ hidden_half;
            }
        }
        return visible != 0;
    }

    Sight sight_of(const Band& band, Range columns) const {
        if (columns.end - columns.begin < tile) {
            return sees_any(band, columns) ? Sight::some : Sight::none;
        }
        if (slice_.mask == nullptr) {
            return Sight::all;
        }
        Words nonzero{};
        Words visible{};
        for (int64_t token = band.rows.begin / slice_.group; token * slice_.group < band.rows.end; ++token) {
            const uint8_t* mask = slice_.mask + token * slice_.mask_stride + 2 * columns.begin;
            for (int64_t at = 0; at < 2 * tile; at += sizeof(Words)) {
                nonzero |= load<Words>(mask + at);
                visible |= load<Words>(mask + at) ^ (hidden_half * 0x10001U);
                prefetch(mask, at + 2 * tile);
            }
        }
        if (V::max_of(Ints(visible != 0) & 1) == 0) {
            return Sight::none;
        }
        return V::max_of(Ints(nonzero != 0) & 1) == 0 ? Sight::all : Sight::some;
    }

    // Scales are found for the whole tile before any is used, so that nothing waits for a division.
    void load_tile(Range columns) {
        const uint8_t* rows[tile];
        find_rows(slice_.keys, columns, rows);
        slice_.keys.quantized ? load_keys<true>(rows) : load_keys<false>(rows);
        find_rows(slice_.values, columns, rows);
        slice_.values.quantized ? load_values<true>(rows) : load_values<false>(rows);
    }

    // Padding reads cell 0, which its mask then hides.
    void find_rows(const CacheView& cache, Range columns, const uint8_t** rows) const {
        const auto row = [&](int64_t column) {
            const int64_t cell = column < slice_.columns ? cell_at(slice_, column) : 0;
            return cache.data + (cell < 0 ? 0 : cell) * cache.cell_stride + head_ * cache.head_stride;
        };
        const int64_t bytes = head_bytes(cache);
        for (int64_t entry = 0; entry < tile; ++entry) {
            rows[entry] = row(columns.begin + entry);
            const uint8_t* next = row(columns.begin + tile + entry);
            for (int64_t line = 0; line < bytes; line += cache_line) {
                prefetch(next, line);
            }
        }
    }

    // Turns magnitudes into scales, and gives the factors that take each magnitude to `limit`.
    static KCPP_INLINE void find_factors(float limit, float* scales, float* factors) {
        for (int64_t at = 0; at < tile; at += V::lanes) {
            const Floats magnitudes = floats_at<V>(scales + at);
            store(factors + at, magnitudes > 1e-30F ? limit / magnitudes : V::splat(0.0F));
            store(scales + at, magnitudes * (1 / limit));
        }
    }

    template <bool quantized> void load_keys(const uint8_t* const* rows) {
        const int64_t size = slice_.keys.size;
        Floats runs[tile / 4];
        for (int64_t run = 0; run < tile / 4; ++run) {
            Floats squares[4] = {};
            for (int64_t at = 0; at < size; at += V::lanes) {
                KCPP_UNROLL
                for (int64_t key = 0; key < 4; ++key) {
                    const Floats part = cached_floats<V, quantized>(rows[4 * run + key], at);
                    squares[key] = V::fma(part, part, squares[key]);
                }
            }
            runs[run] = V::sum_runs(squares[0], squares[1], squares[2], squares[3]);
        }
        for (int64_t at = 0; at < tile; at += V::lanes) {
            store(key_scales_ + at, V::root(V::join_runs(runs + at / 4)));
        }
        float factors[tile];
        find_factors(vector_length, key_scales_, factors);
        uint8_t* shorts = keys_;
        for (int64_t entry = 0; entry < tile; ++entry) {
            const uint8_t* key = rows[entry];
            const float factor = factors[entry];
            for (int64_t at = 0; at < size; at += V::lanes, shorts += 2 * V::lanes) {
                V::store_shorts(shorts, V::nearest(cached_floats<V, quantized>(key, at) * factor));
            }
        }
    }

    template <bool quantized> void load_values(const uint8_t* const* rows) {
        const int64_t size = slice_.values.size;
        for (int64_t first = 0; first < tile; first += 4) {
            Ints magnitudes[4] = {};
            for (int64_t at = 0; at < size; at += V::lanes) {
                KCPP_UNROLL
                for (int64_t value = 0; value < 4; ++value) {
                    magnitudes[value] =
                        larger_magnitude<V>(magnitudes[value], cached_floats<V, quantized>(rows[first + value], at));
                }
            }
            KCPP_UNROLL
            for (int64_t value = 0; value < 4; ++value) {
                value_scales_[first + value] = largest_of<V>(magnitudes[value]);
            }
        }
        float factors[tile];
        find_factors(largest_value, value_scales_, factors);
        uint8_t* pairs = values_;
        for (int64_t entry = 0; entry < tile; entry += 2) {
            for (int64_t at = 0; at < size; at += V::lanes, pairs += sizeof(Ints)) {
                store(pairs, paired(cached_floats<V, quantized>(rows[entry], at) * factors[entry],
                                    cached_floats<V, quantized>(rows[entry + 1], at) * factors[entry + 1]));
            }
        }
    }

    static KCPP_INLINE Ints paired(Floats low, Floats high) {
        return Ints((Words(V::nearest(low)) & 0xFFFF) | Words(V::nearest(high)) << 16);
    }

    // Dot products of a band with `depth` vectors, whose pairs lie `pair_stride` bytes apart.
    static KCPP_INLINE void dot(const Ints* band, int64_t pairs, const uint8_t* vectors, int64_t vector_stride,
                                int64_t pair_stride, Ints* dots) {
        KCPP_UNROLL
        for (int64_t at = 0; at < 2 * depth; ++at) {
            dots[at] = Ints{};
        }
        _Pragma("GCC unroll 2") for (int64_t pair = 0; pair < pairs; ++pair, vectors += pair_stride) {
            KCPP_UNROLL
            for (int64_t at = 0; at < 2 * depth; ++at) {
                dots[at] = V::dot_shorts(dots[at], band[2 * pair + at % 2],
                                         V::splat(load<int32_t>(vectors + at / 2 * vector_stride)));
            }
        }
    }

    void score(const Band& band) {
        _Pragma("GCC unroll 1") for (int64_t entry = 0; entry < tile; entry += depth) {
            Ints dots[2 * depth];
            dot(band.queries, key_pairs_, keys_ + 4 * entry * key_pairs_, 4 * key_pairs_, 4, dots);
            KCPP_UNROLL
            for (int64_t at = 0; at < 2 * depth; ++at) {
                scores_[2 * entry + at] = to_floats<V>(dots[at]) * band.scale[at % 2] * key_scales_[entry + at / 2];
            }
        }
    }

    void apply_mask(const Band& band, Range columns) {
        uint16_t mask[tile][band_rows];
        for (int64_t lane = 0; lane < band_rows; ++lane) {
            const int64_t token = lesser(band.rows.begin + lane, band.rows.end - 1) / slice_.group;
            for (int64_t entry = 0; entry < tile; ++entry) {
                const int64_t column = columns.begin + entry;
                mask[entry][lane] = column < columns.end ? mask_at(slice_, token, column) : hidden_half;
            }
        }
        for (int64_t at = 0; at < 2 * tile; ++at) {
            scores_[at] = masked<V>(scores_[at], V::from_halves(mask[at / 2] + at % 2 * V::lanes));
        }
    }

    // Turns scores into integer weights, each worth `unit`. `decay` is what remains of the earlier tiles' weight.
    void weigh(const Band& band, Floats* decay, Floats* unit) {
        Floats peaks[4] = {band.peak[0], band.peak[1], band.peak[0], band.peak[1]};
        for (int64_t first = 0; first < 2 * tile; first += 4) {
            KCPP_UNROLL
            for (int64_t at = 0; at < 4; ++at) {
                peaks[at] = V::max(scores_[first + at], peaks[at]);
            }
        }
        for (int64_t side = 0; side < 2; ++side) {
            const Floats peak = V::max(peaks[side], peaks[side + 2]);
            decay[side] = power_of_two<V>(band.peak[side] - peak);
            band.peak[side] = peak;
            Floats total = band.weight[side] * decay[side];
            Floats largest = V::splat(1e-30F);
            _Pragma("GCC unroll 4") for (int64_t entry = 0; entry < tile; ++entry) {
                const Floats weight = power_of_two<V>(scores_[2 * entry + side] - peak);
                const Floats scaled = weight == 0 ? weight : weight * value_scales_[entry];
                total += weight;
                largest = V::max(scaled, largest);
                scores_[2 * entry + side] = scaled;
            }
            band.weight[side] = total;
            unit[side] = largest * (1 / largest_weight);
            const Floats factor = largest_weight / largest;
            for (int64_t entry = 0; entry < tile; entry += 2) {
                weights_[entry + side] =
                    paired(scores_[2 * entry + side] * factor, scores_[2 * entry + 2 + side] * factor);
            }
        }
    }

    void gather(const Band& band, const Floats* decay, const Floats* unit) const {
        const int64_t size = slice_.values.size;
        for (int64_t first = 0; first < size; first += depth) {
            Ints dots[2 * depth];
            dot(weights_, tile / 2, values_ + 4 * first, 4, 4 * size, dots);
            KCPP_UNROLL
            for (int64_t at = 0; at < 2 * depth; ++at) {
                Floats& sum = band.sums[2 * first + at];
                sum = V::fma(to_floats<V>(dots[at]), unit[at % 2], sum * decay[at % 2]);
            }
        }
    }

    void write(float* partial) const {
        const int64_t size = slice_.values.size;
        for (int64_t row = rows_.begin; row < rows_.end; ++row, partial += size + totals_floats) {
            const int64_t lane = (row - rows_.begin) % band_rows;
            const Band band = band_at(row - lane);
            for (int64_t at = 0; at < size; ++at) {
                partial[at] = reinterpret_cast<const float*>(band.sums)[at * band_rows + lane];
            }
            auto& totals = *reinterpret_cast<SoftmaxTotals*>(partial + size);
            totals.peak = reinterpret_cast<const float*>(band.peak)[lane];
            totals.weight = reinterpret_cast<const float*>(band.weight)[lane];
        }
    }

    Floats scores_[2 * tile];
    Ints weights_[tile];
    float key_scales_[tile];
    float value_scales_[tile];
    const AttentionSlice slice_;
    const int64_t head_;
    const Range rows_;
    const int64_t key_pairs_;
    uint8_t* const keys_;
    uint8_t* const values_;
    Floats* const bands_;
};

} // namespace kcpp::kernels
