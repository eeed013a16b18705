// Builds small ggml graphs, and computes them with each instruction set and number of threads.
#pragma once

#include "adapter/kernels/kernels.h"

#include <doctest/doctest.h>
#include <ggml-cpp.h>

#include <functional>
#include <random>
#include <vector>

namespace kcpp::testing {

using kernels::InstructionSet;
using Floats = std::vector<float>;

// False on a CPU that has no kernels of ours.
bool has_kernels();

// Runs `check` for each instruction set that this CPU has. Rounds go through every number of threads from 1 to 8.
class Rig;
void for_rounds(int rounds, const std::function<void(Rig&)>& check);

class Rig {
  public:
    Rig(InstructionSet set, int round);

    ggml_context* context() const { return context_.get(); }
    ggml_backend_t backend() const { return backend_.get(); }
    int round() const { return round_; }

    int64_t between(int64_t least, int64_t most);
    Floats normal(int64_t count, float spread = 1);
    template <typename Value> Value one_of(std::initializer_list<Value> values) {
        return values.begin()[between(0, static_cast<int64_t>(values.size()) - 1)];
    }

    // An allocated tensor. With `packed`, it lies among the packed weights.
    ggml_tensor* tensor(ggml_type type, std::vector<int64_t> shape, bool packed = false);
    ggml_tensor* random_tensor(ggml_type type, std::vector<int64_t> shape, float spread = 1, bool packed = false);
    ggml_tensor* integers(const std::vector<int32_t>& values, std::vector<int64_t> shape);

    ggml_status compute(const std::vector<ggml_tensor*>& results);
    ggml_status compute(const std::vector<ggml_tensor*>& results, InstructionSet set, int threads);
    // The values of `result`, computed with this round's instruction set and threads.
    Floats evaluate(ggml_tensor* result);

  private:
    InstructionSet set_;
    int round_;
    std::mt19937 random_;
    ggml_context_ptr context_;
    ggml_backend_ptr backend_;
    std::vector<ggml_backend_buffer_ptr> buffers_;
};

// For contiguous tensors of any type.
void set_values(ggml_tensor* tensor, const Floats& values);
Floats values_of(const ggml_tensor* tensor);
std::vector<uint8_t> bytes_of(const ggml_tensor* tensor);

// Infinite if either has a NaN.
double largest_difference(const Floats& left, const Floats& right);

} // namespace kcpp::testing
