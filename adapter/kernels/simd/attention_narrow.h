// Attention for a few rows, as in writing. It is bound by memory, so it walks the cache once, a tile of cells at a
// time through all heads, and fetches the next tile meanwhile.
#pragma once

#include "adapter/kernels/simd/attention_parts.h"

namespace kcpp::kernels {

template <typename V> class NarrowAttention {
  public:
    static void attend(const AttentionSlice& slice, Range columns, float* partials) {
        NarrowAttention(slice, partials).run(columns);
    }

  private:
    using Floats = typename V::Floats;
    static constexpr int64_t tile = most_lanes;
    static constexpr int64_t tile_vectors = tile / V::lanes;
    static constexpr int64_t most_rows = V::registers == 32 ? 4 : 3;
    static constexpr int64_t value_vectors = V::registers == 32 ? 4 : 2;

    // Asks for the cells of the next tile in the order of their addresses, one head's worth at a time.
    struct Lookahead {
        const CacheView& cache;
        const int32_t* cells;
        int64_t cell_bytes;
        int64_t step;
        int64_t left = 0;
        int64_t offset = 0;

        KCPP_INLINE void advance(int64_t heads) {
            if (left == 0) {
                return;
            }
            const int64_t start = cells[tile - left] * cache.cell_stride;
            const int64_t end = lesser(offset + heads * step, cell_bytes);
            for (; offset < end; offset += cache_line) {
                prefetch(cache.data, start + offset);
            }
            if (offset >= cell_bytes) {
                offset = 0;
                --left;
            }
        }
    };

    NarrowAttention(const AttentionSlice& slice, float* partials)
        : slice_(slice), partials_(partials), rows_(slice.tokens * slice.group),
          stride_(slice.values.size + totals_floats) {}

    void run(Range columns) {
        const int64_t all_rows = slice_.cache_heads * rows_;
        std::memset(partials_, 0, all_rows * stride_ * sizeof(float));
        for (int64_t row = 0; row < all_rows; ++row) {
            totals(partials_ + row * stride_).peak = no_peak;
        }
        const int64_t count = list_visible(columns);
        for (first_ = 0; first_ < count; first_ += tile) {
            attend_tile();
        }
        for (int64_t row = 0; row < all_rows; ++row) {
            SoftmaxTotals& sums = totals(partials_ + row * stride_);
            sums.weight = V::sum_of(floats_at<V>(sums.lane_weights));
        }
    }

    SoftmaxTotals& totals(float* partial) const {
        return *reinterpret_cast<SoftmaxTotals*>(partial + slice_.values.size);
    }

    // Lists the cells that any token sees, in whole tiles, and then a tile that is only fetched.
    int64_t list_visible(Range columns) {
        int64_t count = 0;
        for (int64_t column = columns.begin; column < columns.end; ++column) {
            bool visible = false;
            for (int64_t token = 0; token < slice_.tokens; ++token) {
                masks_[token][count] = mask_at(slice_, token, column);
                visible = visible || masks_[token][count] != hidden_half;
            }
            cells_[count] = static_cast<int32_t>(cell_at(slice_, column));
            count += visible && cells_[count] >= 0 ? 1 : 0;
        }
        for (; count % tile != 0; ++count) {
            cells_[count] = cells_[count - 1];
            for (int64_t token = 0; token < slice_.tokens; ++token) {
                masks_[token][count] = hidden_half;
            }
        }
        for (int64_t next = 0; next < tile; ++next) {
            cells_[count + next] =
                static_cast<int32_t>(cell_at(slice_, lesser(columns.end + next, slice_.columns - 1)));
        }
        return count;
    }

    void attend_tile() {
        const auto look = [&](const CacheView& cache) {
            return Lookahead{cache, cells_ + first_ + tile, slice_.cache_heads * head_bytes(cache), head_bytes(cache),
                             tile};
        };
        Lookahead keys = look(slice_.keys);
        Lookahead values = look(slice_.values);
        for (int64_t head = 0; head < slice_.cache_heads; ++head) {
            for (int64_t row = 0; row < rows_; row += most_rows) {
                switch (lesser(rows_ - row, most_rows)) {
                case 1:
                    attend_rows<1>(head, row, keys, values);
                    break;
                case 2:
                    attend_rows<2>(head, row, keys, values);
                    break;
                case 3:
                    attend_rows<3>(head, row, keys, values);
                    break;
                default:
                    attend_rows<most_rows>(head, row, keys, values);
                }
            }
        }
    }

    template <int64_t rows> void attend_rows(int64_t head, int64_t first_row, Lookahead& keys, Lookahead& values) {
        const float* queries[rows];
        int64_t tokens[rows];
        const auto group = static_cast<uint32_t>(slice_.group);
        for (int64_t row = 0; row < rows; ++row) {
            tokens[row] = static_cast<uint32_t>(first_row + row) / group;
            queries[row] = query_of(slice_, head, tokens[row], first_row + row - tokens[row] * group);
        }
        alignas(cache_line) float weights[rows][tile];
        if (slice_.keys.quantized) {
            score<rows, true>(head, queries, weights, keys);
        } else {
            score<rows, false>(head, queries, weights, keys);
        }
        float* partials = partials_ + (head * rows_ + first_row) * stride_;
        for (int64_t row = 0; row < rows; ++row) {
            weigh(weights[row], masks_[tokens[row]] + first_, partials + row * stride_);
        }
        if (slice_.values.quantized) {
            gather<rows, true>(head, weights, partials, values);
        } else {
            gather<rows, false>(head, weights, partials, values);
        }
    }

    const uint8_t* cached(const CacheView& cache, int64_t head, int64_t entry) const {
        return cache.data + cells_[first_ + entry] * cache.cell_stride + head * cache.head_stride;
    }

    template <int64_t rows, bool quantized>
    KCPP_INLINE void score(int64_t head, const float* const* queries, float (*scores)[tile], Lookahead& ahead) const {
        Floats runs[rows][tile / 4];
        _Pragma("GCC unroll 1") for (int64_t run = 0; run < tile / 4; ++run) {
            const uint8_t* keys[4];
            KCPP_UNROLL
            for (int64_t key = 0; key < 4; ++key) {
                keys[key] = cached(slice_.keys, head, 4 * run + key);
                ahead.advance(1);
            }
            Floats sums[rows][4] = {};
            for (int64_t at = 0; at < slice_.keys.size; at += V::lanes) {
                KCPP_UNROLL
                for (int64_t key = 0; key < 4; ++key) {
                    const Floats part = cached_floats<V, quantized>(keys[key], at);
                    KCPP_UNROLL
                    for (int64_t row = 0; row < rows; ++row) {
                        sums[row][key] = V::fma(part, floats_at<V>(queries[row] + at), sums[row][key]);
                    }
                }
            }
            KCPP_UNROLL
            for (int64_t row = 0; row < rows; ++row) {
                runs[row][run] = V::sum_runs(sums[row][0], sums[row][1], sums[row][2], sums[row][3]);
            }
        }
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t at = 0; at < tile; at += V::lanes) {
                store(scores[row] + at, V::join_runs(runs[row] + at / 4) * (slice_.scale * log2_e));
            }
        }
    }

    // Turns scores into weights, and scales down what the row has gathered if one of them is a new peak.
    KCPP_INLINE void weigh(float* scores, const uint16_t* mask, float* partial) const {
        SoftmaxTotals& sums = totals(partial);
        Floats parts[tile_vectors];
        Floats highest = V::splat(no_peak);
        for (int64_t vector = 0; vector < tile_vectors; ++vector) {
            const Floats part = floats_at<V>(scores + vector * V::lanes);
            parts[vector] = masked<V>(slice_.softcap != 0 ? capped<V>(part, slice_.softcap) : part,
                                      V::from_halves(mask + vector * V::lanes));
            highest = V::max(parts[vector], highest);
        }
        if (V::any_above(highest, V::splat(sums.peak))) {
            // With room to spare, so that a new peak is rare.
            const float peak = V::max_of(highest) + 8;
            const Floats factor = power_of_two<V>(V::splat(sums.peak - peak));
            for (int64_t at = 0; at < slice_.values.size + V::lanes; at += V::lanes) {
                store(partial + at, floats_at<V>(partial + at) * factor);
            }
            sums.peak = peak;
        }
        for (int64_t vector = 0; vector < tile_vectors; ++vector) {
            const Floats weights = power_of_two<V>(parts[vector] - sums.peak);
            store(scores + vector * V::lanes, weights);
            store(sums.lane_weights, floats_at<V>(sums.lane_weights) + weights);
        }
    }

    template <int64_t rows, bool quantized>
    KCPP_INLINE void gather(int64_t head, const float (*weights)[tile], float* partials, Lookahead& ahead) const {
        int64_t at = 0;
        for (; at + value_vectors * V::lanes <= slice_.values.size; at += value_vectors * V::lanes) {
            gather_vectors<rows, quantized, value_vectors>(head, at, weights, partials, ahead);
        }
        for (; at < slice_.values.size; at += V::lanes) {
            gather_vectors<rows, quantized, 1>(head, at, weights, partials, ahead);
        }
    }

    template <int64_t rows, bool quantized, int64_t vectors>
    KCPP_INLINE void gather_vectors(int64_t head, int64_t first, const float (*weights)[tile], float* partials,
                                    Lookahead& ahead) const {
        Floats sums[rows * vectors];
        const auto target = [&](int64_t at) {
            return partials + at / vectors * stride_ + first + at % vectors * V::lanes;
        };
        KCPP_UNROLL
        for (int64_t at = 0; at < rows * vectors; ++at) {
            sums[at] = floats_at<V>(target(at));
        }
        _Pragma("GCC unroll 1") for (int64_t entry = 0; entry < tile; ++entry) {
            const uint8_t* value = cached(slice_.values, head, entry);
            if (first == 0) {
                ahead.advance(1);
            }
            KCPP_UNROLL
            for (int64_t vector = 0; vector < vectors; ++vector) {
                const Floats part = cached_floats<V, quantized>(value, first + vector * V::lanes);
                KCPP_UNROLL
                for (int64_t row = 0; row < rows; ++row) {
                    sums[row * vectors + vector] =
                        V::fma(part, V::splat(weights[row][entry]), sums[row * vectors + vector]);
                }
            }
        }
        KCPP_UNROLL
        for (int64_t at = 0; at < rows * vectors; ++at) {
            store(target(at), sums[at]);
        }
    }

    const AttentionSlice slice_;
    float* const partials_;
    const int64_t rows_;
    const int64_t stride_;
    int64_t first_ = 0;
    int32_t cells_[most_narrow_columns + tile];
    uint16_t masks_[most_narrow_rows][most_narrow_columns];
};

} // namespace kcpp::kernels
