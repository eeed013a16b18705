// The parts of LoadOptions. Each mirrors a struct of expose.h, which describes the fields.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kcpp {

enum class SplitMode : uint8_t { layer, none, row, tensor };
enum class ExpertParts : uint8_t { all, down, up_and_gate };

// Where one model's weights and cache go. A second model has its own.
struct Placement {
    int gpu_layers = -1;
    int main_gpu = -1;
    SplitMode split_mode = SplitMode::layer;
    std::vector<std::string> devices;
    std::vector<float> tensor_split;
    std::vector<std::string> tensor_overrides;
    int cpu_expert_layers = 0;
    ExpertParts cpu_expert_parts = ExpertParts::all;
    int64_t fit_margin_bytes = int64_t{1} << 30;
    std::string key_cache_type; // empty: f16
    std::string value_cache_type;
    bool cache_in_ram = false;
};

enum class LoadMode : uint8_t { automatic, read, mapped, read_and_locked, mapped_and_locked, direct };
enum class LazyMode : uint8_t { automatic, off, on };

struct WeightOptions {
    LoadMode load_mode = LoadMode::automatic;
    LazyMode lazy_mode = LazyMode::automatic;
    bool check_tensors = false;
    bool no_repack = false;
    bool no_host = false;
    bool no_memory_check = false;
};

enum class Numa : uint8_t { off, distribute, isolate, numactl };

struct ComputeOptions {
    int batch_threads = 0;
    int batch_size = 0;
    int micro_batch_size = 0;
    int priority = 0;
    Numa numa = Numa::off;
    bool no_flash_attention = false;
    bool full_window_cache = false;
    bool no_op_offload = false;
    uint64_t expert_cache_bytes = 0;
};

enum class RopeScaling : uint8_t { from_model, none, linear, yarn };

struct RopeOptions {
    RopeScaling scaling = RopeScaling::from_model;
    float base = 0;
    float scale = 0;
    int native_context = 0;
    int yarn_original_context = 0;
    float yarn_extrapolation = -1;
    float yarn_attention = -1;
    float yarn_beta_fast = -1;
    float yarn_beta_slow = -1;
};

// What is read in place of the file's own metadata.
struct MetadataOverrides {
    std::vector<std::string> entries; // KEY=TYPE:VALUE
    int active_experts = 0;
};

struct DrafterOptions {
    std::string path;
    Placement placement;
    bool no_own_layers = false;
};

} // namespace kcpp
