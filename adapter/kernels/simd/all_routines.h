// Instantiates every routine for one instruction set.
#pragma once

#include "adapter/kernels/simd/attention_narrow.h"
#include "adapter/kernels/simd/attention_wide.h"
#include "adapter/kernels/simd/formats/q4_0.h"
#include "adapter/kernels/simd/formats/q4_k.h"
#include "adapter/kernels/simd/formats/q5_k.h"
#include "adapter/kernels/simd/formats/q6_k.h"
#include "adapter/kernels/simd/formats/q8_0.h"
#include "adapter/kernels/simd/product.h"
#include "adapter/kernels/simd/rows.h"

namespace kcpp::kernels {

template <typename V, typename Format, typename... Others> const ProductRoutines* find_product(ggml_type type) {
    static constexpr ProductRoutines routines{Product<V, Format>::quantize, Product<V, Format>::multiply};
    if (type == Format::type) {
        return &routines;
    }
    if constexpr (sizeof...(Others) > 0) {
        return find_product<V, Others...>(type);
    }
    return nullptr;
}

template <typename V>
constexpr Routines all_routines{
    find_product<V, Q8_0, Q4_0, Q4_K, Q5_K, Q6_K>,
    NarrowAttention<V>::attend,
    WideAttention<V>::attend,
    join<V>,
    Rows<V>::widen,
    Rows<V>::normalize,
    Rows<V>::standardize,
    Rows<V>::gelu,
    Rows<V>::add,
    Rows<V>::swiglu,
    Rows<V>::hadamard,
    Rows<V>::turns,
    Rows<V>::rotate_neighbours,
    Rows<V>::rotate_halves,
};

} // namespace kcpp::kernels
