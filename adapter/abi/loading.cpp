#include "adapter/abi/loading.h"

#include "adapter/abi/arguments.h"

#include <cmath>
#include <limits>

namespace kcpp::abi {
namespace {

static_assert(static_cast<int>(SplitMode::tensor) == KCPP_SPLIT_TENSOR);
static_assert(static_cast<int>(ExpertParts::up_and_gate) == KCPP_EXPERTS_UP_AND_GATE);
static_assert(static_cast<int>(LoadMode::direct) == KCPP_LOAD_DIRECT);
static_assert(static_cast<int>(LazyMode::on) == KCPP_LAZY_ON);
static_assert(static_cast<int>(Numa::numactl) == KCPP_NUMA_NUMACTL);
static_assert(static_cast<int>(RopeScaling::yarn) == KCPP_ROPE_YARN);
static_assert(static_cast<int>(Reuse::none) == KCPP_REUSE_NONE);

constexpr int any = std::numeric_limits<int>::max();
constexpr int least_tokens = 16;
constexpr int largest_batch = 1 << 14;

int within(int32_t value, int least, int most, const char* field) {
    if (value < least || value > most) {
        throw InvalidArgument(field, most == any
                                         ? "must be at least " + std::to_string(least)
                                         : "must be from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return value;
}

int automatic_or_within(int32_t value, int least, int most, const char* field) {
    return value == 0 ? 0 : within(value, least, most, field);
}

template <typename Choice> Choice choice_of(int32_t value, Choice last, const char* field) {
    return static_cast<Choice>(within(value, 0, static_cast<int>(last), field));
}

float at_least(float value, int least, const char* field) {
    if (!std::isfinite(value) || value < static_cast<float>(least)) {
        throw InvalidArgument(field, "must be a number of at least " + std::to_string(least));
    }
    return value;
}

WeightOptions translate(const kcpp_weight_options& given) {
    WeightOptions weights;
    weights.load_mode = choice_of(given.load_mode, LoadMode::direct, "load_mode");
    weights.lazy_mode = choice_of(given.lazy_mode, LazyMode::on, "lazy_mode");
    weights.check_tensors = given.check_tensors != 0;
    weights.no_repack = given.no_repack != 0;
    weights.no_host = given.no_host != 0;
    weights.no_memory_check = given.no_memory_check != 0;
    return weights;
}

ComputeOptions translate(const kcpp_compute_options& given) {
    ComputeOptions compute;
    compute.batch_threads = within(given.batch_threads, 0, most_threads, "batch_threads");
    compute.batch_size = automatic_or_within(given.batch_size, least_tokens, largest_batch, "batch_size");
    compute.micro_batch_size =
        automatic_or_within(given.micro_batch_size, least_tokens, largest_batch, "micro_batch_size");
    compute.priority = within(given.priority, -1, 3, "priority");
    compute.numa = choice_of(given.numa, Numa::numactl, "numa");
    compute.no_flash_attention = given.no_flash_attention != 0;
    compute.full_window_cache = given.full_window_cache != 0;
    compute.no_op_offload = given.no_op_offload != 0;
    compute.expert_cache_bytes = given.expert_cache_bytes;
    return compute;
}

RopeOptions translate(const kcpp_rope_options& given) {
    RopeOptions rope;
    rope.scaling = choice_of(given.rope_scaling, RopeScaling::yarn, "rope_scaling");
    rope.base = at_least(given.rope_freq_base, 0, "rope_freq_base");
    rope.scale = at_least(given.rope_freq_scale, 0, "rope_freq_scale");
    rope.native_context = automatic_or_within(given.native_context, least_tokens, any, "native_context");
    rope.yarn_original_context = within(given.yarn_original_context, 0, any, "yarn_original_context");
    rope.yarn_extrapolation = at_least(given.yarn_extrapolation, -1, "yarn_extrapolation");
    rope.yarn_attention = at_least(given.yarn_attention, -1, "yarn_attention");
    rope.yarn_beta_fast = at_least(given.yarn_beta_fast, -1, "yarn_beta_fast");
    rope.yarn_beta_slow = at_least(given.yarn_beta_slow, -1, "yarn_beta_slow");
    return rope;
}

CacheOptions translate(const kcpp_cache_options& given) {
    if (given.reuse < KCPP_REUSE_APPROXIMATE || given.reuse > KCPP_REUSE_NONE) {
        throw InvalidArgument("reuse", "is not a kcpp_reuse");
    }
    CacheOptions options;
    options.reuse = static_cast<Reuse>(given.reuse);
    options.folder = text_of(given.folder, given.folder_length, "folder");
    options.ram_bytes = given.ram_bytes;
    options.disk_bytes = given.disk_bytes;
    options.disk_bytes_per_hour = given.disk_bytes_per_hour;
    options.checkpoints = given.checkpoints;
    options.checkpoint_interval = given.checkpoint_interval;
    options.refresh = given.refresh != 0;
    options.smart_context = given.smart_context != 0;
    return options;
}

MediaOptions translate(const kcpp_media_options& given) {
    MediaOptions media;
    media.projector = text_of(given.projector, given.projector_length, "projector");
    media.is_optional = given.is_optional != 0;
    media.on_cpu = given.on_cpu != 0;
    media.least_image_tokens = within(given.min_image_tokens, 0, any, "min_image_tokens");
    media.most_image_tokens = within(given.max_image_tokens, 0, any, "max_image_tokens");
    media.most_pixels = given.max_pixels != 0 ? within(given.max_pixels, 1, any, "max_pixels") : media.most_pixels;
    media.most_seconds = given.max_seconds != 0 ? within(given.max_seconds, 1, any, "max_seconds") : media.most_seconds;
    return media;
}

} // namespace

Placement translate(const kcpp_placement& given) {
    Placement placement;
    placement.gpu_layers = within(given.gpu_layers, -1, any, "gpu_layers");
    placement.main_gpu = within(given.main_gpu, -1, any, "main_gpu");
    placement.split_mode = choice_of(given.split_mode, SplitMode::tensor, "split_mode");
    placement.devices = texts_of(given.devices, "devices");
    placement.tensor_split = copy_of<std::vector<float>>(given.tensor_split, given.tensor_split_count, "tensor_split");
    placement.tensor_overrides = texts_of(given.tensor_overrides, "tensor_overrides");
    placement.cpu_expert_layers = within(given.cpu_expert_layers, 0, any, "cpu_expert_layers");
    placement.cpu_expert_parts = choice_of(given.cpu_expert_parts, ExpertParts::up_and_gate, "cpu_expert_parts");
    placement.fit_margin_bytes = given.fit_margin_bytes >= 0 ? given.fit_margin_bytes : placement.fit_margin_bytes;
    placement.key_cache_type = text_of(given.key_cache_type, given.key_cache_type_length, "key_cache_type");
    placement.value_cache_type = text_of(given.value_cache_type, given.value_cache_type_length, "value_cache_type");
    placement.cache_in_ram = given.cache_in_ram != 0;
    return placement;
}

kernels::InstructionSet instruction_limit(int32_t choice) {
    switch (choice) {
    case KCPP_KERNELS_AUTO:
        return kernels::InstructionSet::avx512;
    case KCPP_KERNELS_AVX2:
        return kernels::InstructionSet::avx2;
    case KCPP_KERNELS_STOCK:
        return kernels::InstructionSet::stock;
    default:
        throw InvalidArgument("kernels", "must be a kcpp_kernels");
    }
}

LoadOptions translate(const kcpp_model_options& given) {
    LoadOptions options;
    options.path = text_of(given.path, given.path_length, "path");
    options.context_size = given.context_size;
    options.pool_size = given.pool_size;
    options.parallel_requests = given.parallel_requests;
    options.threads = given.threads;
    options.kernels = instruction_limit(given.kernels);
    options.no_bos_token = given.no_bos_token != 0;
    options.available_memory = given.available_memory;
    if (given.media != nullptr) {
        options.media = translate(sized(given.media, "media"));
    }
    if (given.cache != nullptr) {
        options.cache = translate(sized(given.cache, "cache"));
    }
    if (given.on_progress != nullptr) {
        options.on_progress = [&given](float fraction) { return given.on_progress(fraction, given.user_data) != 0; };
    }
    if (given.placement != nullptr) {
        options.placement = translate(sized(given.placement, "placement"));
    }
    if (given.weights != nullptr) {
        options.weights = translate(sized(given.weights, "weights"));
    }
    if (given.compute != nullptr) {
        options.compute = translate(sized(given.compute, "compute"));
    }
    if (given.rope != nullptr) {
        options.rope = translate(sized(given.rope, "rope"));
    }
    if (given.drafts != nullptr) {
        const kcpp_draft_options& drafts = sized(given.drafts, "drafts");
        options.drafts.longest = std::min(within(drafts.longest, 0, any, "longest"), longest_draft_allowed);
        options.drafter.path = text_of(drafts.path, drafts.path_length, "drafts");
        options.drafter.no_own_layers = drafts.no_own_layers != 0;
        if (drafts.placement != nullptr) {
            options.drafter.placement = translate(sized(drafts.placement, "placement"));
        }
    }
    options.overrides.entries = texts_of(given.metadata_overrides, "metadata_overrides");
    options.overrides.active_experts = within(given.active_experts, 0, any, "active_experts");
    options.rpc_hosts = texts_of(given.rpc_hosts, "rpc_hosts");
    options.vocabulary_only = given.vocabulary_only != 0;
    return options;
}

} // namespace kcpp::abi
