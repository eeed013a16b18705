#include "tests/native/kernels/graph_rig.h"

#include <algorithm>
#include <cmath>
#include <numeric>

using namespace kcpp::testing;

namespace {

// Random attention, laid out as llama.cpp's cache has it.
class Attention {
  public:
    Attention(Rig& rig, int64_t tokens, float query_spread) : rig_(rig), tokens_(tokens) {
        const ggml_type key_type = rig.one_of({GGML_TYPE_F16, GGML_TYPE_Q8_0});
        const ggml_type value_type = rig.one_of({GGML_TYPE_F16, GGML_TYPE_Q8_0});
        const auto size_for = [&](ggml_type type) { return rig.between(1, 5) * (type == GGML_TYPE_F16 ? 16 : 32); };
        keys_ = rig.random_tensor(key_type, {size_for(key_type), heads_, pool_});
        values_ = rig.random_tensor(value_type, {size_for(value_type), heads_, pool_});
        queries_ = rig.random_tensor(GGML_TYPE_F32, {keys_->ne[0], heads_ * group_, tokens, slices_}, query_spread);
        scale_ = 1 / std::sqrt(static_cast<float>(keys_->ne[0]));
        sinks_ = rig.between(0, 3) == 0 ? rig.random_tensor(GGML_TYPE_F32, {heads_ * group_}, 3) : nullptr;
        choose_cells();
        choose_mask();
    }

    // Keys as large as F16 holds, and values of one sign and size, which fill the integer sums to the brim.
    void make_extreme() {
        set_values(keys_, Floats(ggml_nelements(keys_), 60000));
        set_values(values_, Floats(ggml_nelements(values_), -1));
        set_values(queries_, Floats(ggml_nelements(queries_), 0x1p-16F));
    }

    // What no token sees must not matter, whatever it is.
    void spoil_hidden_cells() {
        std::vector<bool> seen(pool_);
        for (size_t at = 0; at < mask_.size(); ++at) {
            if (mask_[at] != -INFINITY) {
                seen[cells_[at / columns_ / tokens_ * columns_ + at % columns_]] = true;
            }
        }
        for (ggml_tensor* cache : {keys_, values_}) {
            for (int64_t cell = 0; cell < pool_; ++cell) {
                if (!seen[cell]) {
                    ggml_backend_tensor_memset(cache, 0xFF, cell * cache->nb[2], cache->nb[2]);
                }
            }
        }
    }

    double error() {
        ggml_context* context = rig_.context();
        const auto by_head = [&](ggml_tensor* tensor) { return ggml_permute(context, tensor, 0, 2, 1, 3); };
        ggml_tensor* mask = rig_.tensor(GGML_TYPE_F16, {columns_, tokens_, 1, slices_});
        set_values(mask, mask_);
        ggml_tensor* result =
            listed_ ? ggml_flash_attn_ext_rows(context, by_head(queries_), by_head(keys_), by_head(values_), mask,
                                               rig_.integers(cells_, {columns_, slices_}), scale_, 0, softcap_)
                    : ggml_flash_attn_ext(context, by_head(queries_), by_head(keys_), by_head(values_),
                                          masked_ ? mask : nullptr, scale_, 0, softcap_);
        ggml_flash_attn_ext_add_sinks(result, sinks_);
        return largest_difference(rig_.evaluate(result), reference());
    }

  private:
    void choose_cells() {
        for (int64_t slice = 0; slice < slices_; ++slice) {
            std::vector<int32_t> order(pool_);
            std::iota(order.begin(), order.end(), 0);
            if (listed_) {
                std::shuffle(order.begin(), order.end(), std::mt19937(rig_.between(0, 1000)));
                std::fill(order.begin() + rig_.between(columns_ / 2, columns_), order.end(), -1);
            }
            cells_.insert(cells_.end(), order.begin(), order.begin() + columns_);
        }
    }

    // Causal, with a window, with holes and biases, or with tokens that see nothing.
    void choose_mask() {
        const int64_t kind = rig_.between(0, 3);
        for (int64_t row = 0; row < slices_ * tokens_; ++row) {
            const int64_t newest = columns_ - tokens_ + row % tokens_;
            for (int64_t column = 0; column < columns_; ++column) {
                const bool hidden = cells_[row / tokens_ * columns_ + column] < 0 || column > newest ||
                                    (kind == 1 && column < newest - 70) || (kind == 2 && rig_.between(0, 2) == 0) ||
                                    (kind == 3 && row % 5 == 1);
                const float bias = kind == 2 ? static_cast<float>(rig_.between(-4, 4)) / 2 : 0;
                mask_.push_back(!masked_ ? 0 : (hidden ? -INFINITY : bias));
            }
        }
    }

    Floats reference() const {
        const Floats queries = values_of(queries_);
        const Floats keys = values_of(keys_);
        const Floats values = values_of(values_);
        const int64_t key_size = keys_->ne[0];
        const int64_t value_size = values_->ne[0];
        Floats result;
        for (int64_t row = 0; row < ggml_nrows(queries_); ++row) {
            const int64_t head = row % (heads_ * group_);
            const int64_t token = row / (heads_ * group_);
            std::vector<double> sums(value_size);
            double total = sinks_ != nullptr ? std::exp(values_of(sinks_)[head]) : 0;
            for (int64_t column = 0; column < columns_; ++column) {
                if (mask_[token * columns_ + column] == -INFINITY) {
                    continue;
                }
                const int64_t entry = cells_[token / tokens_ * columns_ + column] * heads_ + head / group_;
                const float* key = &keys[entry * key_size];
                const double score = scale_ * std::inner_product(key, key + key_size, &queries[row * key_size], 0.0);
                const double weight = std::exp((softcap_ != 0 ? softcap_ * std::tanh(score / softcap_) : score) +
                                               mask_[token * columns_ + column]);
                total += weight;
                std::transform(sums.begin(), sums.end(), &values[entry * value_size], sums.begin(),
                               [=](double sum, float value) { return sum + weight * value; });
            }
            for (const double sum : sums) {
                result.push_back(total == 0 ? 0 : static_cast<float>(sum / total));
            }
        }
        return result;
    }

    Rig& rig_;
    int64_t tokens_;
    int64_t heads_ = rig_.between(1, 3);
    int64_t group_ = rig_.between(1, 4);
    bool listed_ = rig_.between(0, 1) == 0;
    int64_t slices_ = listed_ ? rig_.between(1, 3) : 1;
    bool masked_ = listed_ || rig_.between(0, 3) > 0;
    int64_t columns_ =
        rig_.one_of<int64_t>({1, 256, rig_.between(2, 100), rig_.between(100, tokens_ > 40 ? 300 : 700)});
    int64_t pool_ = columns_ + (listed_ ? 50 : 0);
    float softcap_ = rig_.one_of({0.0F, 0.0F, 5.0F});
    float scale_;
    ggml_tensor* queries_;
    ggml_tensor* keys_;
    ggml_tensor* values_;
    ggml_tensor* sinks_;
    std::vector<int32_t> cells_;
    Floats mask_;
};

} // namespace

// llama.cpp's own code rounds queries to the cache's type, so it would not pass these bounds.
TEST_CASE("attention for a few tokens equals the plain one") {
    for_rounds(96, [](Rig& rig) {
        Attention attention(rig, rig.between(1, 3), rig.one_of({0.1F, 1.0F, 30.0F}));
        attention.spoil_hidden_cells();
        CHECK(attention.error() < 1e-4);
    });
}

TEST_CASE("attention for a prompt equals the plain one") {
    for_rounds(48, [](Rig& rig) {
        Attention attention(rig, rig.one_of({rig.between(4, 12), rig.between(13, 40), rig.between(97, 140)}),
                            rig.one_of({0.1F, 1.0F, 5.0F}));
        attention.spoil_hidden_cells();
        CHECK(attention.error() < 5e-3);
    });
}

TEST_CASE("attention overflows nothing") {
    for_rounds(24, [](Rig& rig) {
        Attention attention(rig, rig.one_of({1, 20}), 1);
        attention.make_extreme();
        CHECK(attention.error() < 1e-3);
    });
}
