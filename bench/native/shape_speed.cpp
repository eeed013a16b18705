// shape_speed BACKEND_FOLDER THREADS TYPE COLUMNS ROWS EXPERTS TOKENS...
//
// Times one product on random weights, ours and llama.cpp's in turn. For each number of tokens, it prints the median
// of how many times faster ours is. With more than one expert, a token uses eight.
#include "bench/native/kernel_programs.h"

#include <ggml-cpp.h>

#include <random>

namespace {

using namespace kcpp::bench;

// A model's weights come from memory, so a few tokens go through copies that together overflow the caches.
constexpr int64_t least_bytes = int64_t{192} << 20;
constexpr int64_t used_experts = 8;
constexpr int rounds = 5;

struct Shape {
    ggml_type type;
    int64_t columns;
    int64_t rows;
    int64_t experts;
};

std::vector<float> noise(int64_t count) {
    std::vector<float> values(count);
    std::generate(values.begin(), values.end(),
                  [random = std::minstd_rand(count), normal = std::normal_distribution<float>()]() mutable {
                      return normal(random);
                  });
    return values;
}

std::vector<char> random_weights(const Shape& shape) {
    constexpr int64_t distinct_rows = 64;
    const size_t row_bytes = ggml_row_size(shape.type, shape.columns);
    std::vector<char> bytes(row_bytes * shape.rows * shape.experts);
    ggml_quantize_chunk(shape.type, noise(shape.columns * distinct_rows).data(), bytes.data(), 0, distinct_rows,
                        shape.columns, nullptr);
    for (int64_t row = distinct_rows; row < shape.rows * shape.experts; ++row) {
        std::copy_n(&bytes[row % distinct_rows * row_bytes], row_bytes, &bytes[row * row_bytes]);
    }
    return bytes;
}

ggml_context_ptr new_context() {
    return ggml_context_ptr(ggml_init({size_t{4} << 20, nullptr, true}));
}

class Side {
  public:
    Side(ggml_backend_t backend, InstructionSet set, const Shape& shape, const std::vector<char>& bytes)
        : backend_(backend), set_(set), shape_(shape), context_(new_context()) {
        const int64_t copies = least_bytes / static_cast<int64_t>(bytes.size()) + 1;
        for (int64_t copy = 0; copy < copies; ++copy) {
            weights_.push_back(
                ggml_new_tensor_3d(context_.get(), shape.type, shape.columns, shape.rows, shape.experts));
        }
        buffer_.reset(ggml_backend_alloc_ctx_tensors_from_buft(context_.get(), buffer_type()));
        for (ggml_tensor* copy : weights_) {
            ggml_backend_tensor_set(copy, bytes.data(), 0, bytes.size());
        }
    }

    double seconds(int64_t tokens) const {
        const ggml_context_ptr context = new_context();
        ggml_cgraph* graph = ggml_new_graph(context.get());
        for (size_t copy = 0; copy < (tokens > 16 ? 1 : weights_.size()); ++copy) {
            ggml_build_forward_expand(graph, product(context.get(), weights_[copy], tokens));
        }
        const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(context.get(), backend_));
        ggml_backend_buffer_clear(buffer.get(), 0);
        for (int node = 0; node < ggml_graph_n_nodes(graph); ++node) {
            fill_inputs(*ggml_graph_node(graph, node));
        }
        const kcpp::kernels::Scope scope(set_);
        const auto start = std::chrono::steady_clock::now();
        require(ggml_backend_graph_compute(backend_, graph) == GGML_STATUS_SUCCESS, "the graph failed");
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }

  private:
    ggml_tensor* product(ggml_context* context, ggml_tensor* weights, int64_t tokens) const {
        if (shape_.experts == 1) {
            return ggml_mul_mat(context, weights, ggml_new_tensor_2d(context, GGML_TYPE_F32, shape_.columns, tokens));
        }
        return ggml_mul_mat_id(context, weights, ggml_new_tensor_3d(context, GGML_TYPE_F32, shape_.columns, 1, tokens),
                               ggml_new_tensor_2d(context, GGML_TYPE_I32, used_experts, tokens));
    }

    void fill_inputs(const ggml_tensor& node) const {
        for (int64_t at = 0; at < ggml_nelements(node.src[1]); ++at) {
            static_cast<float*>(node.src[1]->data)[at] = inputs_[at % inputs_.size()];
        }
        const int64_t stride = shape_.experts / used_experts;
        for (int64_t at = 0; node.src[2] != nullptr && at < ggml_nelements(node.src[2]); ++at) {
            static_cast<int32_t*>(node.src[2]->data)[at] =
                static_cast<int32_t>(at % used_experts * stride + static_cast<int64_t>(random_() % stride));
        }
    }

    // As llama.cpp's loader chooses, so that its side has its own repacking.
    ggml_backend_buffer_type_t buffer_type() const {
        const kcpp::kernels::Scope scope(set_);
        ggml_backend_dev_t device = ggml_backend_get_device(backend_);
        void* list =
            ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
        for (auto* type = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(list)(device); *type != nullptr;
             ++type) {
            const ggml_context_ptr context = new_context();
            const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*type, 0));
            ggml_tensor* weights = ggml_dup_tensor(context.get(), weights_.front());
            weights->buffer = empty.get();
            if (ggml_backend_dev_supports_op(device, product(context.get(), weights, batch_size))) {
                return *type;
            }
        }
        return ggml_backend_cpu_buffer_type();
    }

    ggml_backend_t backend_;
    InstructionSet set_;
    Shape shape_;
    ggml_context_ptr context_;
    ggml_backend_buffer_ptr buffer_;
    std::vector<ggml_tensor*> weights_;
    std::vector<float> inputs_ = noise(4096);
    mutable std::minstd_rand random_{static_cast<unsigned>(shape_.rows)};
};

void run(const Arguments& arguments) {
    const auto set = start_backend(arguments.at(0), "best");
    const ggml_backend_ptr backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
    void* set_threads = ggml_backend_reg_get_proc_address(
        ggml_backend_dev_backend_reg(ggml_backend_get_device(backend.get())), "ggml_backend_set_n_threads");
    reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(backend.get(), std::stoi(arguments.at(1)));
    const Shape shape{static_cast<ggml_type>(std::stoi(arguments.at(2))), std::stoi(arguments.at(3)),
                      std::stoi(arguments.at(4)), std::stoi(arguments.at(5))};
    const std::vector<char> bytes = random_weights(shape);
    const Side ours(backend.get(), set, shape, bytes);
    const Side stock(backend.get(), InstructionSet::stock, shape, bytes);
    for (size_t index = 6; index < arguments.size(); ++index) {
        const int tokens = std::stoi(arguments[index]);
        std::vector<double> ratios(rounds);
        std::generate(ratios.begin(), ratios.end(), [&] { return stock.seconds(tokens) / ours.seconds(tokens); });
        std::cout << median(ratios) << '\n';
    }
}

} // namespace

int main(int count, char** arguments) {
    return run_program(count, arguments, run);
}
