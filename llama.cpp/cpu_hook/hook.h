/* The seam between llama.cpp's CPU modules and adapter/kernels. Until `kcpp_cpu_install` is called, it does nothing. */
#pragma once

#include <ggml-backend.h>
#include <ggml-cpu.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ggml_compute_params;

/* One of the threads that compute a graph, and llama.cpp's own code for it to call. */
struct kcpp_cpu_thread {
    int index;
    int count;
    const struct ggml_cplan* plan;
    struct ggml_compute_params* params;
    void (*compute)(struct ggml_compute_params* params, struct ggml_tensor* node);
};

struct kcpp_cpu_hooks {
    /* The buffer type for packed weights. */
    bool (*supports)(const struct ggml_tensor* node);
    size_t (*stored_size)(const struct ggml_tensor* tensor);
    void (*write)(struct ggml_tensor* tensor, const void* data, size_t offset, size_t size);
    void (*read)(const struct ggml_tensor* tensor, void* data, size_t offset, size_t size);

    /* Called on the thread that asks for a graph. If it sets `run`, every thread then calls `compute` with that. */
    enum ggml_status (*begin)(struct ggml_cgraph* graph, int threads, void** run);
    enum ggml_status (*compute)(void* run, const struct kcpp_cpu_thread* thread);
};

/* What the CPU module offers in return. */
struct kcpp_cpu_module {
    ggml_backend_buffer_type_t packed_buffer_type;
    const struct ggml_type_traits_cpu* (*traits)(enum ggml_type type);
    int (*use_count)(const struct ggml_cgraph* graph, int node);
    /* The pairs between which YaRN blends, for a RoPE node. */
    void (*yarn_ramp)(const struct ggml_tensor* rope, float ramp[2]);
};

/* Found by name through the CPU backend's registry. The first call must come before any model loads. */
const struct kcpp_cpu_module* kcpp_cpu_install(const struct kcpp_cpu_hooks* hooks);

extern const struct kcpp_cpu_hooks* kcpp_cpu_installed;

#ifdef __cplusplus
}
#endif
