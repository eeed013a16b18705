#include "adapter/rwkv/cpu.h"

#include <new>
#include <stdexcept>
#include <string>

namespace kcpp::rwkv {
namespace {

template <typename Function> Function cpu_function(const char* name) {
    ggml_backend_reg_t cpu = ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    void* address = ggml_backend_reg_get_proc_address(cpu, name);
    if (address == nullptr) {
        throw std::runtime_error(std::string("the CPU backend lacks ") + name);
    }
    return reinterpret_cast<Function>(address);
}

} // namespace

Cpu::Cpu(int threads, kernels::InstructionSet instruction_set)
    : kernels_(instruction_set), backend_(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr)),
      allocator_(ggml_gallocr_new(ggml_backend_cpu_buffer_type())) {
    ggml_threadpool_params parameters = ggml_threadpool_params_default(threads);
    threads_.reset(cpu_function<decltype(&ggml_threadpool_new)>("ggml_threadpool_new")(&parameters),
                   cpu_function<decltype(&ggml_threadpool_free)>("ggml_threadpool_free"));
    cpu_function<decltype(&ggml_backend_cpu_set_threadpool)>("ggml_backend_cpu_set_threadpool")(backend_.get(),
                                                                                                threads_.get());
    cpu_function<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads")(backend_.get(), threads);
}

void Cpu::allocate(ggml_cgraph* graph) {
    if (!ggml_gallocr_alloc_graph(allocator_.get(), graph)) {
        throw std::bad_alloc();
    }
}

bool Cpu::compute(ggml_cgraph* graph, const std::function<bool()>& should_stop) {
    std::function<bool()> stops = should_stop ? should_stop : [] { return false; };
    cpu_function<ggml_backend_set_abort_callback_t>("ggml_backend_set_abort_callback")(
        backend_.get(), [](void* function) { return (*static_cast<std::function<bool()>*>(function))(); }, &stops);
    const kernels::Scope scope(kernels_);
    const ggml_status status = ggml_backend_graph_compute(backend_.get(), graph);
    if (status != GGML_STATUS_SUCCESS && status != GGML_STATUS_ABORTED) {
        throw std::runtime_error(std::string("the model could not compute a step: ") + ggml_status_to_string(status));
    }
    return status == GGML_STATUS_SUCCESS;
}

} // namespace kcpp::rwkv
