#include "adapter/kernels/kernels.h"

#include "adapter/kernels/executor.h"
#include "adapter/kernels/module.h"
#include "adapter/kernels/packing.h"

#include <algorithm>

#ifndef _WIN32
#include <sys/mman.h>
#endif

namespace kcpp::kernels {
namespace {

// llama.cpp has one CPU backend for the whole process.
const kcpp_cpu_module* installed_module = nullptr;
thread_local InstructionSet chosen = InstructionSet::stock;
thread_local std::set<ggml_backend_buffer_t>* written = nullptr;

#ifdef KCPP_X86_KERNELS
InstructionSet detect() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
        return InstructionSet::stock;
    }
    const bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                            __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return has_avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
}

const Routines* routines_for(InstructionSet set) {
    if (set == InstructionSet::stock) {
        return nullptr;
    }
    return set == InstructionSet::avx512 ? &avx512_routines() : &avx2_routines();
}
#else
InstructionSet detect() {
    return InstructionSet::stock;
}

const Routines* routines_for(InstructionSet /*set*/) {
    return nullptr;
}
#endif

bool reads_packed_weights(const ggml_tensor* node) {
    return std::any_of(std::begin(node->src), std::end(node->src), is_packed);
}

// The loader asks with a weight that it has not placed yet. Once one is placed, every use of it can be computed.
bool supports(const ggml_tensor* node) {
    const bool placed = std::any_of(std::begin(node->src), std::end(node->src), [](const ggml_tensor* source) {
        return source != nullptr && source->buffer != nullptr &&
               ggml_backend_buffer_get_usage(source->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    });
    return placed || (chosen != InstructionSet::stock && (is_packed_product(*node) || is_packed_lookup(*node)));
}

ggml_status begin(ggml_cgraph* graph, int threads, void** run) {
    ggml_tensor** nodes = ggml_graph_nodes(graph);
    const bool unasked =
        chosen == InstructionSet::stock && std::any_of(nodes, nodes + ggml_graph_n_nodes(graph), reads_packed_weights);
    const Routines* routines = routines_for(unasked ? detect() : chosen);
    if (routines == nullptr) {
        return GGML_STATUS_SUCCESS;
    }
    try {
        thread_local Executor executor;
        executor.plan(graph, threads, *routines, *installed_module);
        *run = &executor;
        return GGML_STATUS_SUCCESS;
    } catch (const std::bad_alloc&) {
        return GGML_STATUS_ALLOC_FAILED;
    }
}

constexpr kcpp_cpu_hooks hooks{
    supports,
    [](const ggml_tensor* tensor) { return packed_size(*tensor); },
    [](ggml_tensor* tensor, const void* data, size_t offset, size_t bytes) {
        if (written != nullptr) {
            written->insert(tensor->buffer);
        }
        write_packed(tensor, data, offset, bytes);
    },
    read_packed,
    begin,
    [](void* run, const kcpp_cpu_thread* thread) { return static_cast<Executor*>(run)->compute(*thread); },
};

} // namespace

void install() {
    ggml_backend_reg_t cpu = ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    void* address = ggml_backend_reg_get_proc_address(cpu, "kcpp_cpu_install");
    if (address != nullptr && detect() != InstructionSet::stock) {
        installed_module = reinterpret_cast<decltype(&kcpp_cpu_install)>(address)(&hooks);
    }
}

const kcpp_cpu_module* cpu_module() {
    return installed_module;
}

InstructionSet best_instruction_set(InstructionSet limit) {
    return installed_module != nullptr ? std::min(limit, detect()) : InstructionSet::stock;
}

ggml_backend_buffer_type_t packed_buffer_type() {
    return installed_module != nullptr ? installed_module->packed_buffer_type : nullptr;
}

Scope::Scope(InstructionSet set) : outer_(chosen) {
    chosen = set;
}

Scope::~Scope() {
    chosen = outer_;
}

PackedBuffers::PackedBuffers() {
    written = &buffers_;
}

PackedBuffers::~PackedBuffers() {
    written = nullptr;
}

bool PackedBuffers::lock_in_ram() const {
#ifdef _WIN32
    return buffers_.empty();
#else
    return std::all_of(buffers_.begin(), buffers_.end(), [](ggml_backend_buffer_t buffer) {
        return mlock(ggml_backend_buffer_get_base(buffer), ggml_backend_buffer_get_size(buffer)) == 0;
    });
#endif
}

} // namespace kcpp::kernels
