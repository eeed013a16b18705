#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "tests/native/kernels/graph_rig.h"

#include <cmath>
#include <cstring>

namespace kcpp::testing {

bool has_kernels() {
    static const bool installed = [] {
        ggml_backend_load_all_from_path(KCPP_BACKEND_FOLDER);
        kernels::install();
        return kernels::best_instruction_set() != InstructionSet::stock;
    }();
    return installed;
}

#ifdef __x86_64__
TEST_CASE("a CPU with AVX2 has kernels") {
    CHECK(has_kernels() == (__builtin_cpu_supports("avx2") != 0));
}
#endif

void for_rounds(int rounds, const std::function<void(Rig&)>& check) {
    for (const InstructionSet set : {InstructionSet::avx2, InstructionSet::avx512}) {
        const int instruction_set = static_cast<int>(set);
        if (!has_kernels() || kernels::best_instruction_set(set) != set) {
            MESSAGE("not tested: this CPU lacks instruction set ", instruction_set);
            continue;
        }
        for (int round = 0; round < rounds; ++round) {
            CAPTURE(instruction_set);
            CAPTURE(round);
            Rig rig(set, round);
            check(rig);
        }
    }
}

Rig::Rig(InstructionSet set, int round)
    : set_(set), round_(round), random_(round), context_(ggml_init({size_t{1} << 20, nullptr, true})),
      backend_(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr)) {}

int64_t Rig::between(int64_t least, int64_t most) {
    return std::uniform_int_distribution<int64_t>(least, most)(random_);
}

Floats Rig::normal(int64_t count, float spread) {
    Floats values(count);
    std::normal_distribution<float> distribution(0, spread);
    for (float& value : values) {
        value = distribution(random_);
    }
    return values;
}

ggml_tensor* Rig::tensor(ggml_type type, std::vector<int64_t> shape, bool packed) {
    ggml_tensor* made = ggml_new_tensor(context(), type, static_cast<int>(shape.size()), shape.data());
    // A buffer each, so that the address sanitizer sees a read past a tensor's end.
    auto* kind = packed ? kernels::packed_buffer_type() : ggml_backend_cpu_buffer_type();
    auto* buffer =
        buffers_.emplace_back(ggml_backend_buft_alloc_buffer(kind, ggml_backend_buft_get_alloc_size(kind, made))).get();
    ggml_backend_buffer_clear(buffer, 0xFF);
    ggml_backend_tensor_alloc(buffer, made, ggml_backend_buffer_get_base(buffer));
    return made;
}

ggml_tensor* Rig::random_tensor(ggml_type type, std::vector<int64_t> shape, float spread, bool packed) {
    ggml_tensor* made = tensor(type, std::move(shape), packed);
    set_values(made, normal(ggml_nelements(made), spread));
    return made;
}

ggml_tensor* Rig::integers(const std::vector<int32_t>& values, std::vector<int64_t> shape) {
    ggml_tensor* made = tensor(GGML_TYPE_I32, std::move(shape));
    ggml_backend_tensor_set(made, values.data(), 0, ggml_nbytes(made));
    return made;
}

ggml_status Rig::compute(const std::vector<ggml_tensor*>& results, InstructionSet set, int threads) {
    ggml_cgraph* graph = ggml_new_graph(context());
    for (ggml_tensor* result : results) {
        ggml_build_forward_expand(graph, result);
    }
    if (ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context(), backend())) {
        buffers_.emplace_back(buffer);
        ggml_backend_buffer_clear(buffer, 0xFF);
    }
    for (ggml_tensor* each = ggml_get_first_tensor(context()); each != nullptr;
         each = ggml_get_next_tensor(context(), each)) {
        if (each->view_src != nullptr && each->buffer == nullptr) {
            ggml_backend_view_init(each);
        }
    }
    auto* registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend()));
    void* set_threads = ggml_backend_reg_get_proc_address(registry, "ggml_backend_set_n_threads");
    reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(backend(), threads);
    const kernels::Scope scope(set);
    return ggml_backend_graph_compute(backend(), graph);
}

ggml_status Rig::compute(const std::vector<ggml_tensor*>& results) {
    return compute(results, set_, round_ % 8 + 1);
}

Floats Rig::evaluate(ggml_tensor* result) {
    REQUIRE(compute({result}) == GGML_STATUS_SUCCESS);
    return values_of(result);
}

void set_values(ggml_tensor* tensor, const Floats& values) {
    std::vector<uint8_t> bytes(ggml_nbytes(tensor));
    ggml_quantize_chunk(tensor->type, values.data(), bytes.data(), 0, ggml_nrows(tensor), tensor->ne[0], nullptr);
    ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
}

std::vector<uint8_t> bytes_of(const ggml_tensor* tensor) {
    std::vector<uint8_t> bytes(ggml_nbytes(tensor));
    ggml_backend_tensor_get(tensor, bytes.data(), 0, bytes.size());
    return bytes;
}

Floats values_of(const ggml_tensor* tensor) {
    const std::vector<uint8_t> bytes = bytes_of(tensor);
    Floats values(ggml_nelements(tensor));
    if (tensor->type == GGML_TYPE_F32) {
        std::memcpy(values.data(), bytes.data(), bytes.size());
    } else {
        ggml_get_type_traits(tensor->type)->to_float(bytes.data(), values.data(), ggml_nelements(tensor));
    }
    return values;
}

double largest_difference(const Floats& left, const Floats& right) {
    REQUIRE(left.size() == right.size());
    double largest = 0;
    for (size_t at = 0; at < left.size(); ++at) {
        const double difference = std::abs(double{left[at]} - right[at]);
        largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
    }
    return largest;
}

} // namespace kcpp::testing
