#include "adapter/runner/memory_plan.h"

#include "adapter/runner/llama_runner.h"
#include "adapter/runner/rope.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr int context_step = 256; // as llama.cpp pads a pool
constexpr int least_automatic_context = 2048;

// A position past the end of such a table aborts llama.cpp.
bool has_position_table(ModelFile& file) {
    return llama_model_rope_type(&file.dry_model()) == LLAMA_ROPE_TYPE_NONE && file.has_tensor("^position_embd");
}

class Planner {
  public:
    Planner(const LoadOptions& options, ModelFile& file, const std::vector<Companion>& companions)
        : options_(options), file_(file), companions_(companions) {}

    MemoryPlan plan();

  private:
    llama_context_params context_for(const Capacity& capacity);
    MemoryUse with_companions(MemoryUse use, const Capacity& capacity) const;
    MemoryUse measure(const Capacity& capacity);
    int64_t needed(const std::string& place, const PlaceUse& use) const;
    std::string place_that_overflows(const MemoryUse& use) const;
    int largest_fitting_context(Capacity too_big);
    std::string describe_problem(const MemoryUse& use, const Capacity& capacity, int fitting_context) const;
    void add_notes();
    Capacity grow(const Capacity& least, const MemoryUse& use, MemoryKind kind);

    const LoadOptions& options_;
    ModelFile& file_;
    const std::vector<Companion>& companions_;
    uint64_t expert_cache_bytes_ = 0;
};

llama_context_params Planner::context_for(const Capacity& capacity) {
    llama_context_params parameters = file_.context_parameters(capacity);
    parameters.moe_cache_size = expert_cache_bytes_;
    return parameters;
}

MemoryUse Planner::with_companions(MemoryUse use, const Capacity& capacity) const {
    for (const Companion& companion : companions_) {
        for (const auto& [place, used] : companion(capacity)) {
            PlaceUse& sum = use[place];
            sum.companions += used.total();
            sum.available = std::max(sum.available, used.available);
        }
    }
    return use;
}

MemoryUse Planner::measure(const Capacity& capacity) {
    return with_companions(file_.measure(context_for(capacity)), capacity);
}

// Weights that were asked to be mapped are read from the disk again whenever RAM is short.
int64_t Planner::needed(const std::string& place, const PlaceUse& use) const {
    return use.total() - (place == ram && options_.weights.load_mode == LoadMode::mapped ? use.weights : 0);
}

std::string Planner::place_that_overflows(const MemoryUse& use) const {
    for (const auto& [place, used] : use) {
        if (!options_.weights.no_memory_check && used.available > 0 && needed(place, used) > used.available) {
            return place;
        }
    }
    return "";
}

int Planner::largest_fitting_context(Capacity too_big) {
    int fitting = 0;
    for (int too_many = (too_big.pool_size + context_step - 1) / context_step; too_many - fitting > 1;) {
        const int middle = (fitting + too_many) / 2;
        too_big.context_size = too_big.pool_size = middle * context_step;
        (place_that_overflows(measure(too_big)).empty() ? fitting : too_many) = middle;
    }
    return fitting * context_step;
}

std::string Planner::describe_problem(const MemoryUse& use, const Capacity& capacity, int fitting_context) const {
    const std::string place = place_that_overflows(use);
    const PlaceUse& used = use.at(place);
    const int64_t for_context = used.context + used.compute;
    const int64_t for_weights = needed(place, used) - for_context - used.companions;
    std::string text = "it needs " + size_text(needed(place, used)) + (place == ram ? " of " : " on ") + place + " (";
    text += for_weights > 0 ? size_text(for_weights) + " for the weights, " : "";
    text += used.companions > 0 ? size_text(used.companions) + " for the models beside it, " : "";
    text += size_text(for_context) + " for " + std::to_string(capacity.pool_size) + " tokens), and " +
            size_text(used.available) + " is free. ";
    if (fitting_context > 0) {
        const bool blames_pool = capacity.pool_size > capacity.context_size;
        text += blames_pool ? "--poolsize " + std::to_string(fitting_context) + " would fit, with no larger a context."
                            : "--contextsize " + std::to_string(fitting_context) + " would fit.";
    } else if (const int64_t room = used.available - for_context - used.companions; room > 0 && for_weights > 0) {
        text += "A model of up to " + size_text(room) + " would fit, such as a smaller quantization.";
    } else {
        text += "No context is small enough. Free some memory, or choose a smaller model.";
    }
    if (place != ram && options_.placement.gpu_layers >= 0) {
        text += " Without --gpulayers, only as many layers go there as fit.";
    } else if (place == ram && for_weights > 0 && for_context + used.companions < used.available) {
        text += " With --usemmap it runs all the same, slowly, from the disk.";
    }
    return text;
}

Capacity Planner::grow(const Capacity& least, const MemoryUse& use, MemoryKind kind) {
    Bytes spare;
    for (const auto& [place, used] : use) {
        spare.push_back(used.spare() - (place == ram ? 0 : options_.placement.fit_margin_bytes));
    }
    return grow_capacity(least, options_, kind, spare, [&](const Capacity& capacity) {
        MemoryUse measured = measure(capacity);
        Bytes totals;
        for (const auto& entry : use) {
            totals.push_back(measured[entry.first].total());
        }
        return totals;
    });
}

void Planner::add_notes() {
    if (options_.compute.expert_cache_bytes > 0 && !file_.has_expert_cache()) {
        file_.notes.emplace_back("--moecache has no effect: no layer on a GPU has all its experts in RAM.");
    }
    if (options_.compute.no_flash_attention && !llama_model_is_recurrent(&file_.dry_model())) {
        file_.notes.emplace_back("Flash attention is off, which slows long conversations and takes more memory.");
    }
}

MemoryPlan Planner::plan() {
    const MemoryKind kind = memory_kind_of(file_.dry_model());
    const int trained_context = llama_model_n_ctx_train(&file_.dry_model());
    Capacity least = least_capacity(options_, kind, trained_context, has_position_table(file_));
    expert_cache_bytes_ = file_.cache_experts(options_.compute.expert_cache_bytes);
    file_.fit(context_for(least), with_companions({}, least));

    MemoryPlan plan;
    MemoryUse use = measure(least);
    if (!place_that_overflows(use).empty()) {
        const int fitting = largest_fitting_context(least);
        if (options_.context_size == 0 && options_.pool_size == 0 && fitting >= least_automatic_context) {
            least.context_size = least.pool_size = fitting;
            use = measure(least);
            file_.notes.push_back("The context is " + std::to_string(fitting) +
                                  " tokens, since no more fit in memory.");
        } else {
            plan.estimate.problem = describe_problem(use, least, fitting);
            plan.estimate.fitting_context = fitting;
        }
    }
    plan.least_spare_ram = use.at(ram).spare();
    plan.capacity = plan.estimate.problem.empty() ? grow(least, use, kind) : least;
    plan.context = context_for(plan.capacity);
    apply_rope(resolve_rope(options_.rope, file_, trained_context, least.context_size), plan.context);
    plan.estimate.use = measure(plan.capacity);
    add_notes();
    plan.estimate.context_size = plan.capacity.context_size;
    plan.estimate.pool_size = plan.capacity.pool_size;
    plan.estimate.layers = file_.layers();
    plan.estimate.gpu_layers = file_.gpu_layers();
    return plan;
}

} // namespace

MemoryPlan plan_memory(const LoadOptions& options, ModelFile& file, const std::vector<Companion>& companions) {
    return Planner(options, file, companions).plan();
}

} // namespace kcpp
