// Computes graphs on ggml's CPU backend. That is a module, so its own functions are looked up by name.
#pragma once

#include "adapter/kernels/kernels.h"

#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <functional>
#include <memory>

namespace kcpp::rwkv {

class Cpu {
  public:
    Cpu(int threads, kernels::InstructionSet instruction_set);

    // Gives the graph's tensors memory, which lasts until the next call.
    void allocate(ggml_cgraph* graph);
    // False if `should_stop`, which may be empty, ended it early.
    bool compute(ggml_cgraph* graph, const std::function<bool()>& should_stop);

  private:
    kernels::InstructionSet kernels_;
    std::shared_ptr<ggml_threadpool> threads_; // outlives the backend, which uses it
    ggml_backend_ptr backend_;
    ggml_gallocr_ptr allocator_;
};

} // namespace kcpp::rwkv
