// Computes a graph in place of llama.cpp's loop, and hands back each node that has no kernel here.
#pragma once

#include "adapter/kernels/step.h"

#include <memory>

namespace kcpp::kernels {

class Executor {
  public:
    // On the thread that asks for the graph. This allocates all that `compute` needs.
    void plan(ggml_cgraph* graph, int threads, const Routines& routines, const kcpp_cpu_module& module);

    // On each of the threads.
    ggml_status compute(const kcpp_cpu_thread& thread);

  private:
    void list_nodes(ggml_cgraph* graph);
    void find_ready_inputs();
    void reserve_scratch();

    const Routines* routines_ = nullptr;
    const kcpp_cpu_module* module_ = nullptr;
    int threads_ = 0;
    std::vector<ggml_tensor*> nodes_;
    std::vector<int> indices_;
    std::vector<Step> steps_;

    struct alignas(cache_line) Line {
        uint8_t bytes[cache_line];
    };
    std::unique_ptr<Line[]> scratch_;
    int64_t scratch_lines_ = 0;
    int64_t shared_lines_ = 0;
    int64_t own_lines_ = 0;

    Team team_;
    Team team_of_one_;
    std::atomic<const Step*> stopped_after_{nullptr};
};

} // namespace kcpp::kernels
