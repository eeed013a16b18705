#include "tests/native/kernels/graph_rig.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace kcpp::testing;

namespace {

constexpr ggml_type types[] = {GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K};

// Five types and eight thread counts meet in every pairing.
constexpr int rounds = 40;

ggml_type type_of(const Rig& rig) {
    return types[rig.round() % std::size(types)];
}

int64_t some_width(Rig& rig) {
    return ggml_blck_size(type_of(rig)) == 32 ? 32 * rig.between(1, 21) : 256 * rig.between(1, 3);
}

struct Weights {
    ggml_tensor* packed;
    ggml_tensor* plain;
};

// Any bits, which no quantizer would write, under finite scales. With `fill`, the other bytes are all that.
Weights weights_of(Rig& rig, const std::vector<int64_t>& shape, int fill = -1) {
    const ggml_type type = type_of(rig);
    const Weights weights{rig.tensor(type, shape, true), rig.tensor(type, shape)};
    std::vector<uint8_t> bytes(ggml_nbytes(weights.plain));
    std::generate(bytes.begin(), bytes.end(), [&] { return fill < 0 ? rig.between(0, 255) : fill; });
    const size_t first_half = type == GGML_TYPE_Q6_K ? 208 : 0;
    const size_t halves = type == GGML_TYPE_Q4_K || type == GGML_TYPE_Q5_K ? 2 : 1;
    for (size_t block = 0; block < bytes.size(); block += ggml_type_size(type)) {
        for (size_t half = 0; half < halves; ++half) {
            const ggml_fp16_t scale =
                ggml_fp32_to_fp16(fill < 0 ? rig.normal(1, 0.01F)[0] : rig.one_of({65504.0F, -6e-8F, 0.0F}));
            std::memcpy(&bytes[block + first_half + 2 * half], &scale, 2);
        }
    }
    ggml_backend_tensor_set(weights.packed, bytes.data(), 0, bytes.size());
    ggml_backend_tensor_set(weights.plain, bytes.data(), 0, bytes.size());
    return weights;
}

// Inputs that 8 bits hold exactly, so that a product may differ from the reference only by the rounding of floats.
ggml_tensor* exact_inputs(Rig& rig, const std::vector<int64_t>& shape, int64_t least = -127, int64_t most = 127) {
    ggml_tensor* inputs = rig.tensor(GGML_TYPE_F32, shape);
    Floats values(ggml_nelements(inputs));
    for (auto group = values.begin(); group != values.end(); group += 32) {
        const float scale = rig.one_of({1.0F, 0.5F, 0.01F, 3.0F, 0.0F});
        std::generate_n(group, 32, [&] { return scale * static_cast<float>(rig.between(least, most)); });
        group[rig.between(0, 31)] = scale * static_cast<float>(rig.one_of({least, most}));
    }
    set_values(inputs, values);
    return inputs;
}

// `sources` gives the first weight row and the input row for a row of the result. Errors count against the terms' size.
double worst_error(const Floats& result, const ggml_tensor* weights, const ggml_tensor* inputs, int64_t height,
                   const std::function<std::pair<int64_t, int64_t>(int64_t)>& sources) {
    const Floats matrix = values_of(weights);
    const Floats vectors = values_of(inputs);
    const int64_t width = weights->ne[0];
    double worst = 0;
    for (int64_t at = 0; at < static_cast<int64_t>(result.size()); ++at) {
        const auto [first_row, input] = sources(at / height);
        double sum = 0;
        double size = 1e-30;
        for (int64_t column = 0; column < width && first_row >= 0; ++column) {
            const double term =
                double{matrix[(first_row + at % height) * width + column]} * vectors[input * width + column];
            sum += term;
            size += std::abs(term);
        }
        worst = std::isnan(result[at]) ? INFINITY : std::max(worst, std::abs(result[at] - sum) / size);
    }
    return worst;
}

double product_error(const Floats& result, const ggml_tensor* weights, const ggml_tensor* inputs) {
    return worst_error(result, weights, inputs, weights->ne[1], [](int64_t row) { return std::pair{int64_t{0}, row}; });
}

constexpr double rounding = 5e-6;

} // namespace

TEST_CASE("a product of any shape equals the plain one") {
    for_rounds(2 * rounds, [](Rig& rig) {
        const int64_t width = some_width(rig);
        const Weights weights = weights_of(rig, {width, rig.one_of<int64_t>({1, 31, 32, 33, rig.between(1, 200)})});
        ggml_tensor* inputs =
            exact_inputs(rig, {width, rig.one_of<int64_t>({1, 2, rig.between(3, 16), rig.between(70, 150)})});
        CHECK(product_error(rig.evaluate(ggml_mul_mat(rig.context(), weights.packed, inputs)), weights.plain, inputs) <
              rounding);
    });
}

TEST_CASE("the largest weights and inputs overflow nothing") {
    for_rounds(rounds, [](Rig& rig) {
        for (const int fill : {0x00, 0x7F, 0x80, 0xFF}) {
            const Weights weights = weights_of(rig, {256, 5}, fill);
            const auto extreme = rig.one_of<int64_t>({-127, 127});
            ggml_tensor* inputs = exact_inputs(rig, {256, rig.between(1, 4)}, extreme, extreme);
            CHECK(product_error(rig.evaluate(ggml_mul_mat(rig.context(), weights.packed, inputs)), weights.plain,
                                inputs) < rounding);
        }
    });
}

TEST_CASE("inputs of any magnitude are rounded to the nearest of 8 bits, and a NaN stays in its own row") {
    for_rounds(rounds, [](Rig& rig) {
        const Weights weights = weights_of(rig, {512, 32});
        ggml_tensor* inputs = rig.random_tensor(GGML_TYPE_F32, {512, 3}, rig.one_of({1e-25F, 1.0F, 1e25F}));
        ggml_tensor* product = ggml_mul_mat(rig.context(), weights.packed, inputs);
        const Floats before = rig.evaluate(product);
        CHECK(product_error(before, weights.plain, inputs) < 3e-3);

        Floats values = values_of(inputs);
        std::fill_n(values.begin(), 512, 1e-42F);
        values[512 + rig.between(0, 511)] = rig.one_of({NAN, INFINITY});
        set_values(inputs, values);
        const Floats after = rig.evaluate(product);
        CHECK(std::all_of(after.begin(), after.begin() + 32, [](float value) { return std::abs(value) < 1e-30F; }));
        CHECK(std::none_of(after.begin() + 32, after.begin() + 64, [](float value) { return std::isfinite(value); }));
        CHECK(std::equal(after.begin() + 64, after.end(), before.begin() + 64));
    });
}

TEST_CASE("a row's product has the same bits in any batch") {
    for_rounds(rounds, [](Rig& rig) {
        const int64_t width = some_width(rig);
        const Weights weights = weights_of(rig, {width, 40});
        ggml_tensor* inputs = rig.random_tensor(GGML_TYPE_F32, {width, rig.between(2, 90)});
        const int64_t row = rig.between(0, inputs->ne[1] - 1);
        const Floats all = rig.evaluate(ggml_mul_mat(rig.context(), weights.packed, inputs));
        const Floats one = rig.evaluate(ggml_mul_mat(rig.context(), weights.packed,
                                                     ggml_view_1d(rig.context(), inputs, width, row * inputs->nb[1])));
        CHECK(std::equal(one.begin(), one.end(), all.begin() + row * 40));
    });
}

TEST_CASE("each row goes to its expert, or is zero without one") {
    for_rounds(rounds, [](Rig& rig) {
        const int64_t width = some_width(rig);
        const int64_t height = 32 * rig.between(1, 2);
        const int64_t experts = rig.between(2, 7);
        const int64_t used = rig.between(1, 3);
        const auto tokens = rig.one_of<int64_t>({1, 5, 90});
        const Weights weights = weights_of(rig, {width, height, experts});
        ggml_tensor* inputs = exact_inputs(rig, {width, rig.one_of<int64_t>({1, used}), tokens});
        // A view of the first choices, as llama.cpp makes it.
        std::vector<int32_t> choices(8 * tokens);
        std::generate(choices.begin(), choices.end(), [&] { return rig.between(-1, experts - 1); });
        ggml_tensor* ids = ggml_view_2d(rig.context(), rig.integers(choices, {8, tokens}), used, tokens, 32, 0);
        const Floats result = rig.evaluate(ggml_mul_mat_id(rig.context(), weights.packed, inputs, ids));
        CHECK(worst_error(result, weights.plain, inputs, height, [&](int64_t row) {
                  return std::pair{choices[row / used * 8 + row % used] * height,
                                   inputs->ne[1] == 1 ? row / used : row};
              }) < rounding);
    });
}

TEST_CASE("a stack of matrices is repeated over more inputs") {
    for_rounds(10, [](Rig& rig) {
        const Weights weights = weights_of(rig, {256, 32, 2});
        ggml_tensor* inputs = exact_inputs(rig, {256, 3, 4, 2});
        const Floats result = rig.evaluate(ggml_mul_mat(rig.context(), weights.packed, inputs));
        CHECK(worst_error(result, weights.plain, inputs, 32,
                          [](int64_t row) { return std::pair{row / 6 % 2 * 32, row}; }) < rounding);
    });
}

TEST_CASE("products share their inputs only while those are unchanged") {
    for_rounds(rounds, [](Rig& rig) {
        ggml_context* context = rig.context();
        const Weights weights = weights_of(rig, {256, 33});
        ggml_tensor* other_type = rig.random_tensor(types[rig.between(0, 4)], {256, 32}, 1, true);
        ggml_tensor* inputs = exact_inputs(rig, {256, 3});
        ggml_tensor* original = rig.tensor(GGML_TYPE_F32, {256, 3});
        set_values(original, values_of(inputs));
        const auto product = [&](ggml_tensor* matrix) { return ggml_mul_mat(context, matrix, inputs); };
        const std::vector<ggml_tensor*> results{product(other_type), product(weights.packed), product(weights.packed),
                                                ggml_scale_inplace(context, inputs, -2), product(weights.packed)};
        REQUIRE(rig.compute(results) == GGML_STATUS_SUCCESS);
        CHECK(product_error(values_of(results[1]), weights.plain, original) < rounding);
        CHECK(product_error(values_of(results[2]), weights.plain, original) < rounding);
        CHECK(product_error(values_of(results[4]), weights.plain, inputs) < rounding);
    });
}

TEST_CASE("packed weights can be written and read in any pieces") {
    for_rounds(rounds, [](Rig& rig) {
        const Weights weights = weights_of(rig, {some_width(rig), rig.between(1, 100)});
        const auto size = static_cast<int64_t>(ggml_nbytes(weights.plain));
        const int64_t first = rig.between(0, size - 1);
        const std::vector<uint8_t> piece(rig.between(1, size - first), 0x2A);
        ggml_backend_tensor_set(weights.packed, piece.data(), first, piece.size());
        ggml_backend_tensor_set(weights.plain, piece.data(), first, piece.size());
        CHECK(bytes_of(weights.packed) == bytes_of(weights.plain));
    });
}

TEST_CASE("packed weights serve lookups, views and threads that did not ask for the kernels") {
    for_rounds(rounds, [](Rig& rig) {
        ggml_context* context = rig.context();
        const Weights weights = weights_of(rig, {512, 70});
        ggml_tensor* rows = rig.integers({69, 0, 33, 33, 64, 31, 1, 2, 3}, {rig.one_of<int64_t>({1, 9})});
        CHECK(rig.evaluate(ggml_get_rows(context, weights.packed, rows)) ==
              rig.evaluate(ggml_get_rows(context, weights.plain, rows)));

        const auto width = rig.one_of<int64_t>({256, 512});
        const size_t offset = rig.one_of({5, 32}) * weights.plain->nb[1];
        ggml_tensor* inputs = exact_inputs(rig, {width, 2});
        const auto view = [&](ggml_tensor* matrix) {
            return ggml_view_2d(context, matrix, width, 20, matrix->nb[1], offset);
        };
        ggml_tensor* part = ggml_cast(context, view(weights.plain), GGML_TYPE_F32);
        ggml_tensor* product = ggml_mul_mat(context, view(weights.packed), inputs);
        REQUIRE(rig.compute({part, product}, InstructionSet::stock, 2) == GGML_STATUS_SUCCESS);
        CHECK(product_error(values_of(product), part, inputs) < 1e-2);
    });
}

TEST_CASE("the loader is offered packed weights only inside a scope") {
    for_rounds(5, [](Rig& rig) {
        ggml_tensor* weights = rig.tensor(type_of(rig), {256, 7}, true);
        ggml_tensor* product = ggml_mul_mat(rig.context(), weights, rig.tensor(GGML_TYPE_F32, {256, 512}));
        ggml_tensor* halves = ggml_mul_mat(rig.context(), rig.tensor(GGML_TYPE_F16, {256, 7}, true), product->src[1]);
        CHECK_FALSE(ggml_backend_supports_op(rig.backend(), product));
        const kcpp::kernels::Scope scope(kcpp::kernels::best_instruction_set());
        CHECK(ggml_backend_supports_op(rig.backend(), product));
        CHECK_FALSE(ggml_backend_supports_op(rig.backend(), halves));
    });
}
