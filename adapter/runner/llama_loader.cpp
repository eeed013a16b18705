#include "adapter/runner/llama_loader.h"

#include "adapter/drafting/drafter_file.h"
#include "adapter/media/llama_projector.h"
#include "adapter/runner/absent_runner.h"
#include "adapter/runner/llama_runner.h"
#include "adapter/runner/llama_vocabulary.h"
#include "adapter/runner/memory_plan.h"
#include "adapter/runner/model_facts.h"
#include "adapter/runner/state_key.h"

#include <algorithm>

namespace kcpp {
namespace {

[[noreturn]] void refuse_kind(const llama_model& model, const std::string& what_it_is) {
    throw LoadFailed("its architecture, " + architecture_of(model) + ", " + what_it_is);
}

void require_vocabulary(const llama_model& model) {
    if (llama_vocab_type(llama_model_get_vocab(&model)) == LLAMA_VOCAB_TYPE_NONE) {
        throw LoadFailed("it has no vocabulary. Choose a chat or text completion model.");
    }
}

void require_text_generator(const llama_model& model) {
    const std::string next_step = ", which kcpp does not run. Choose a model that writes token by token.";
    if (llama_model_is_diffusion(&model)) {
        refuse_kind(model, "is a diffusion model" + next_step);
    }
    if (llama_model_has_encoder(&model) || !llama_model_has_decoder(&model)) {
        refuse_kind(model, (llama_model_has_decoder(&model) ? "is an encoder-decoder" : "is an encoder") + next_step);
    }
    require_vocabulary(model);
}

// The other models that `options` ask for, so that the text model leaves them room.
std::vector<Companion> companions_of(const LoadOptions& options) {
    std::vector<Companion> companions;
    companions.emplace_back([use = projector_memory(options)](const Capacity&) { return use; });
    return companions;
}

MemoryPlan plan_for(const LoadOptions& options, ModelFile& file, std::optional<DrafterFile>& drafter) {
    require_text_generator(file.dry_model());
    drafter.emplace(options, file);
    std::vector<Companion> companions = companions_of(options);
    companions.emplace_back([&](const Capacity& capacity) { return drafter->measure(capacity); });
    MemoryPlan plan = plan_memory(options, file, companions);
    if (!file.has_memory()) {
        refuse_kind(file.dry_model(), "makes embeddings and writes no text. Give it to --embeddingsmodel.");
    }
    return plan;
}

Model load_vocabulary(const LoadOptions& options) {
    Placement nowhere;
    nowhere.devices = {"none"};
    ModelFile file(options, options.path, nowhere, options.overrides);
    file.parameters().vocab_only = true;
    require_vocabulary(file.dry_model());
    // llama.cpp reads none of the model's sizes in this mode.
    const auto trained_context = static_cast<int>(std::strtol(file.metadata(".context_length").c_str(), nullptr, 10));
    const ModelPointer vocabulary = file.load(0);
    Model model;
    model.facts = facts_of_vocabulary(*vocabulary);
    model.facts.is_vocabulary_only = true;
    model.facts.trained_context = trained_context;
    model.facts.context_size = least_capacity(options, MemoryKind::rewindable, trained_context, false).context_size;
    model.vocabulary = std::make_unique<LlamaVocabulary>(vocabulary);
    model.runner = std::make_unique<AbsentRunner>();
    return model;
}

} // namespace

MemoryEstimate estimate_llama_model(const LoadOptions& options) {
    ModelFile file(options, options.path, options.placement, options.overrides);
    std::optional<DrafterFile> drafter;
    return plan_for(options, file, drafter).estimate;
}

Model load_llama_model(const LoadOptions& options) {
    if (options.vocabulary_only) {
        return load_vocabulary(options);
    }
    ModelFile file(options, options.path, options.placement, options.overrides);
    file.notes = tune_process(options.compute);
    std::optional<DrafterFile> drafter;
    const MemoryPlan plan = plan_for(options, file, drafter);
    if (!plan.estimate.problem.empty()) {
        throw LoadFailed(plan.estimate.problem);
    }
    const ModelPointer weights = file.load(plan.least_spare_ram);

    Model model;
    model.facts = facts_of(*weights, plan.estimate.gpu_layers);
    model.facts.context_size = plan.capacity.context_size;
    model.facts.parallel_requests = plan.capacity.parallel_requests;
    model.facts.threads = plan.context.n_threads;
    model.facts.spare_memory = std::max<int64_t>(plan.estimate.use.at(ram).spare(), 0);
    model.facts.memory = plan.estimate;
    model.facts.notes = file.notes;
    describe_states(model.facts, options.path, *weights, plan.context, file.overrides());
    model.vocabulary = std::make_unique<LlamaVocabulary>(weights);
    auto runner = std::make_unique<LlamaRunner>(weights, plan.context, kernels::best_instruction_set(options.kernels));
    LlamaRunner& target = *runner;
    model.runner = std::move(runner);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): plan_for() has filled it
    model.drafter = drafter->load(weights, target, plan.capacity, model.facts);
    add_projector(model, weights, options, static_cast<int>(std::min(plan.context.n_batch, plan.context.n_ubatch)));
    return model;
}

} // namespace kcpp
