// The reference here is llama.cpp's own code for the same graph.
#include "tests/native/kernels/graph_rig.h"

#include <algorithm>
#include <cmath>

using namespace kcpp::testing;

namespace {

// Computes `result` both ways, with `changed` put back in between, and compares what `changed` then holds.
double difference_from_stock(Rig& rig, ggml_tensor* result, ggml_tensor* changed = nullptr) {
    const std::vector<uint8_t> before = changed != nullptr ? bytes_of(changed) : std::vector<uint8_t>();
    REQUIRE(rig.compute({result}, InstructionSet::stock, 1) == GGML_STATUS_SUCCESS);
    const Floats expected = values_of(changed != nullptr ? changed : result);
    if (changed != nullptr) {
        ggml_backend_tensor_set(changed, before.data(), 0, before.size());
    } else {
        ggml_backend_tensor_memset(result, 0xFF, 0, ggml_nbytes(result));
    }
    REQUIRE(rig.compute({result}) == GGML_STATUS_SUCCESS);
    return largest_difference(values_of(changed != nullptr ? changed : result), expected);
}

ggml_tensor* some_positions(Rig& rig, int64_t count) {
    std::vector<int32_t> positions(count);
    std::generate(positions.begin(), positions.end(),
                  [&] { return rig.one_of<int64_t>({0, -200, rig.between(-500, 500)}); });
    return rig.integers(positions, {count});
}

ggml_tensor* hadamard(Rig& rig, ggml_tensor* input, int64_t size) {
    ggml_context* context = rig.context();
    ggml_tensor* product = ggml_mul_mat(context, rig.tensor(GGML_TYPE_F32, {size, size}),
                                        ggml_reshape_2d(context, input, size, ggml_nelements(input) / size));
    ggml_mul_mat_set_hint(product, GGML_HINT_SRC0_IS_HADAMARD);
    return ggml_reshape_4d(context, product, input->ne[0], input->ne[1], input->ne[2], input->ne[3]);
}

} // namespace

TEST_CASE("RoPE of every kind") {
    for_rounds(64, [](Rig& rig) {
        const int64_t size = 2 * rig.between(1, 70);
        const int64_t rotated = rig.one_of({size, 2 * rig.between(1, size / 2)});
        const ggml_type type = rig.one_of({GGML_TYPE_F32, GGML_TYPE_F16});
        ggml_tensor* input = rig.random_tensor(type, {size, rig.between(1, 5), rig.one_of<int64_t>({1, 7, 150})});
        ggml_tensor* factors = rig.tensor(GGML_TYPE_F32, {rotated / 2});
        set_values(factors, Floats(rotated / 2, 2.5F));
        const bool in_place = rig.between(0, 1) == 0;
        ggml_tensor* result = (in_place ? ggml_rope_ext_inplace : ggml_rope_ext)(
            rig.context(), input, some_positions(rig, input->ne[2]), rig.one_of<ggml_tensor*>({nullptr, factors}),
            static_cast<int>(rotated), rig.one_of({GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX}), 2048,
            rig.one_of({1e4F, 1e6F}), rig.one_of({1.0F, 0.25F}), rig.one_of({0.0F, 1.0F}), rig.one_of({1.0F, 0.8F}), 32,
            1);
        result = ggml_rope_set_offset(result, static_cast<int>(2 * rig.between(0, (size - rotated) / 2)));
        CHECK(difference_from_stock(rig, result, in_place ? input : nullptr) < (type == GGML_TYPE_F32 ? 5e-4 : 5e-3));
    });
}

TEST_CASE("RoPE is exact at the end of a long context") {
    for_rounds(8, [](Rig& rig) {
        const auto position = static_cast<int32_t>(rig.between(100'000, 4'000'000));
        ggml_tensor* input = rig.tensor(GGML_TYPE_F32, {2, 1, 1});
        set_values(input, {1, 0});
        const Floats turned =
            rig.evaluate(ggml_rope(rig.context(), input, rig.integers({position}, {1}), 2, GGML_ROPE_TYPE_NORMAL));
        CHECK(largest_difference(
                  turned, {static_cast<float>(std::cos(position)), static_cast<float>(std::sin(position))}) < 1e-6);
    });
}

TEST_CASE("a shift of a quantized cache leaves the cells that do not move untouched") {
    for_rounds(16, [](Rig& rig) {
        ggml_context* context = rig.context();
        const int64_t cells = 100;
        const int64_t heads = rig.between(1, 3);
        const bool transformed = rig.between(0, 2) > 0;
        ggml_tensor* cache = rig.random_tensor(GGML_TYPE_Q8_0, {128 * heads, cells});
        ggml_tensor* shifts = some_positions(rig, cells);
        ggml_tensor* keys = ggml_reshape_3d(context, ggml_cast(context, cache, GGML_TYPE_F32), 128, heads, cells);
        ggml_tensor* floats = keys->src[0];
        keys = ggml_rope(context, transformed ? hadamard(rig, keys, 64) : keys, shifts, 128, GGML_ROPE_TYPE_NEOX);
        ggml_tensor* result = ggml_cpy(context, transformed ? hadamard(rig, keys, 64) : keys, cache);
        CHECK(difference_from_stock(rig, result, cache) < 0.04);

        // A cell that went through floats would lose these bytes, and the floats would be written.
        const auto* distances = static_cast<const int32_t*>(shifts->data);
        const size_t still = (std::find(distances, distances + cells, 0) - distances) * cache->nb[1];
        ggml_backend_tensor_memset(cache, 0x11, still, cache->nb[1]);
        ggml_backend_tensor_memset(floats, 0, 0, ggml_nbytes(floats));
        REQUIRE(rig.compute({result}) == GGML_STATUS_SUCCESS);
        CHECK(bytes_of(cache)[still + 5] == 0x11);
        CHECK(values_of(floats) == Floats(ggml_nelements(floats), 0));

        // Unless something else reads them.
        const Floats before = values_of(cache);
        REQUIRE(rig.compute({result, ggml_neg(context, floats)}) == GGML_STATUS_SUCCESS);
        CHECK(values_of(floats) == before);
    });
}

TEST_CASE("norms, sums, gates and transforms of any size") {
    for_rounds(32, [](Rig& rig) {
        ggml_context* context = rig.context();
        const std::vector<int64_t> shape{rig.between(1, 700), rig.between(1, 9), rig.between(1, 3), rig.between(1, 2)};
        ggml_tensor* input = rig.random_tensor(GGML_TYPE_F32, shape, rig.one_of({1e-10F, 1.0F, 200.0F, 1e12F}));
        ggml_tensor* other = rig.random_tensor(GGML_TYPE_F32, shape);
        ggml_tensor* row = rig.random_tensor(GGML_TYPE_F32, {shape[0]});
        const double largest = largest_difference(values_of(input), Floats(ggml_nelements(input), 0));
        const auto scale = rig.one_of({ggml_mul, ggml_mul_inplace});
        CHECK(difference_from_stock(rig, scale(context, ggml_rms_norm(context, input, 1e-5F), row)) < 1e-5);
        CHECK(difference_from_stock(
                  rig, scale(context, ggml_norm(context, ggml_add(context, input, row), 1e-5F), row)) < 1e-4);
        // llama.cpp's comes from a table of 16-bit floats.
        CHECK(difference_from_stock(rig, ggml_gelu(context, input)) < std::min(2e-3 * largest + 1e-7, 1e-2));
        CHECK(difference_from_stock(rig, ggml_add(context, ggml_add(context, input, other), row)) == 0);
        CHECK(difference_from_stock(rig, ggml_swiglu_split(context, input, other)) < 2e-6 * largest);
        const int64_t size = int64_t{16} << rig.between(0, 4);
        CHECK(difference_from_stock(rig, hadamard(rig, rig.random_tensor(GGML_TYPE_F32, {size, shape[1]}), size)) <
              1e-5);
    });
}

TEST_CASE("rows are stored in their cells") {
    for_rounds(16, [](Rig& rig) {
        const int64_t size = 32 * rig.between(1, 90);
        ggml_tensor* cache = rig.random_tensor(rig.one_of({GGML_TYPE_F16, GGML_TYPE_Q8_0}), {size, 10});
        ggml_tensor* cells = rig.tensor(GGML_TYPE_I64, {3});
        const int64_t targets[] = {9, 0, 4};
        ggml_backend_tensor_set(cells, targets, 0, sizeof targets);
        CHECK(difference_from_stock(
                  rig, ggml_set_rows(rig.context(), cache, rig.random_tensor(GGML_TYPE_F32, {size, 3}), cells),
                  cache) == 0);
    });
}

TEST_CASE("attention with the largest heads and groups, and values that are a part of the keys") {
    for_rounds(16, [](Rig& rig) {
        ggml_context* context = rig.context();
        const int64_t size = rig.one_of({256, 576});
        const int64_t tokens = rig.one_of({1, 3});
        ggml_tensor* queries = rig.random_tensor(GGML_TYPE_F32, {size, tokens, rig.one_of({4, 16, 40})});
        ggml_tensor* keys = rig.random_tensor(GGML_TYPE_F16, {size, 300});
        ggml_tensor* values = ggml_view_2d(context, keys, size - 64, 300, keys->nb[1], 0);
        ggml_tensor* mask = rig.random_tensor(GGML_TYPE_F16, {300, tokens});
        CHECK(difference_from_stock(rig, ggml_flash_attn_ext(context, queries, keys, values, mask, 0.05F, 0, 0)) <
              5e-3);
    });
}

TEST_CASE("attention and RoPE that have no kernel are left to llama.cpp") {
    for_rounds(8, [](Rig& rig) {
        const auto attention_error = [&](ggml_type type, int64_t size, int64_t masks, float alibi) {
            ggml_tensor* queries = rig.random_tensor(GGML_TYPE_F32, {size, 2, 4});
            ggml_tensor* cache = rig.random_tensor(type, {size, 50, 2});
            ggml_tensor* mask = rig.random_tensor(GGML_TYPE_F16, {50, 2, masks});
            return difference_from_stock(
                rig, ggml_flash_attn_ext(rig.context(), queries, cache, cache, mask, 0.1F, alibi, 0));
        };
        CHECK(attention_error(GGML_TYPE_F16, 64, 1, 8) < 1e-5);
        CHECK(attention_error(GGML_TYPE_F16, 64, 4, 0) < 1e-5);
        CHECK(attention_error(GGML_TYPE_F16, 72, 1, 0) < 1e-5);
        CHECK(attention_error(GGML_TYPE_Q4_0, 64, 1, 0) < 1e-5);

        int sections[GGML_MROPE_SECTIONS] = {8, 12, 12, 0};
        ggml_tensor* input = rig.random_tensor(GGML_TYPE_F32, {64, 2, 3});
        ggml_tensor* turned = ggml_rope_multi(rig.context(), input, some_positions(rig, 12), nullptr, 64, sections,
                                              GGML_ROPE_TYPE_MROPE, 2048, 1e4F, 1, 0, 1, 32, 1);
        CHECK(difference_from_stock(rig, turned) == 0);
    });
}

TEST_CASE("a graph stops when it is asked to, and the next one runs") {
    for_rounds(8, [](Rig& rig) {
        ggml_tensor* input = rig.random_tensor(GGML_TYPE_F32, {100, 100});
        ggml_tensor* doubled = ggml_add(rig.context(), input, input);
        ggml_tensor* last = ggml_add(rig.context(), doubled, input);
        bool stops = true;
        auto* registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(rig.backend()));
        void* set_callback = ggml_backend_reg_get_proc_address(registry, "ggml_backend_set_abort_callback");
        reinterpret_cast<ggml_backend_set_abort_callback_t>(set_callback)(
            rig.backend(), [](void* flag) { return *static_cast<bool*>(flag); }, &stops);
        CHECK(rig.compute({last}) == GGML_STATUS_ABORTED);
        CHECK(std::isnan(values_of(last)[0]));
        stops = false;
        CHECK(difference_from_stock(rig, last) == 0);
    });
}
