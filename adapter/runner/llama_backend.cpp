#include "adapter/runner/llama_backend.h"

#include "adapter/basics.h"
#include "adapter/kernels/kernels.h"

#include <common.h>
#include <ggml-backend.h>
#include <llama.h>

#include <atomic>
#include <mutex>

namespace kcpp {
namespace {

// llama.cpp has one list of backends for the whole process.
std::atomic<bool> backends_loaded{false};

} // namespace

void init_llama_backend(const std::string& module_folder, LogLevel level, CpuLimit limit) {
    static std::mutex mutex;
    static bool allows_kernels = false;
    const std::scoped_lock lock(mutex);
    // Every time, since another build of the adapter in this process may have taken the log and the hook.
    take_over_log(level);
    if (backends_loaded) {
        if (allows_kernels) {
            kernels::install();
        }
        return;
    }
    // Before llama_backend_init, which would otherwise load modules from the current directory.
    load_backend_modules(module_folder, limit);
    if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) == nullptr) {
        throw LoadFailed("no backend in " + module_folder + " runs on this CPU; build kcpp on this machine");
    }
    allows_kernels = limit == CpuLimit::none;
    if (allows_kernels) {
        kernels::install();
    }
    llama_backend_init();
    backends_loaded = true;
}

void require_llama_backend() {
    if (!backends_loaded) {
        throw InvalidArgument("", "kcpp_init must succeed before a model is opened");
    }
}

bool has_numa_nodes() {
    ggml_backend_reg_t cpu = ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    void* is_numa = ggml_backend_reg_get_proc_address(cpu, "ggml_backend_cpu_is_numa");
    return is_numa != nullptr && reinterpret_cast<bool (*)()>(is_numa)();
}

std::vector<std::string> tune_process(const ComputeOptions& options) {
    std::vector<std::string> notes;
    if (!set_process_priority(static_cast<ggml_sched_priority>(options.priority))) {
        notes.emplace_back("The priority stays as it is: this user may not raise it.");
    }
    if (options.numa != Numa::off) {
        static_assert(static_cast<int>(Numa::numactl) == GGML_NUMA_STRATEGY_NUMACTL);
        static std::once_flag once;
        std::call_once(once, llama_numa_init, static_cast<ggml_numa_strategy>(options.numa));
        if (!has_numa_nodes()) {
            notes.emplace_back("--numa has no effect: this machine has one memory node.");
        }
    }
    return notes;
}

} // namespace kcpp
