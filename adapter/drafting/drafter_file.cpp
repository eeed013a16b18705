#include "adapter/drafting/drafter_file.h"

#include "adapter/drafting/draft_model.h"
#include "adapter/drafting/trained_drafter.h"
#include "adapter/runner/context_parameters.h"

#include <llama-ext.h>

#include <filesystem>

namespace kcpp {
namespace {

constexpr const char* prediction_layer = R"(\.nextn\.eh_proj\.)";
// Each token that a recurrent state can lose takes another copy of that state, for every conversation.
constexpr int longest_rollback = 3;

int64_t weights_in(const MemoryUse& use) {
    int64_t bytes = 0;
    for (const auto& [place, used] : use) {
        bytes += used.weights;
    }
    return bytes;
}

const char* name_of(common_speculative_type type) {
    switch (type) {
    case COMMON_SPECULATIVE_TYPE_DRAFT_MTP:
        return "multi-token prediction";
    case COMMON_SPECULATIVE_TYPE_DRAFT_EAGLE3:
        return "EAGLE-3";
    case COMMON_SPECULATIVE_TYPE_DRAFT_DFLASH:
        return "DFlash";
    default:
        return "the draft model";
    }
}

} // namespace

template <typename Action> auto DrafterFile::blaming_file(const Action& action) {
    try {
        return action();
    } catch (const LoadFailed& error) {
        const std::string name = std::filesystem::u8path(options_.drafter.path).filename().u8string();
        if (file_) {
            throw LoadFailed("the draft model " + name + " cannot be used: " + error.what());
        }
        // Nobody asked for the model's own layers, so it runs without.
        type_ = COMMON_SPECULATIVE_TYPE_NONE;
        problem_ = error.what();
        return decltype(action())();
    }
}

DrafterFile::DrafterFile(const LoadOptions& options, ModelFile& target) : options_(options), target_(target) {
    if (options.drafts.longest == 0) {
        return;
    }
    if (!options.drafter.path.empty()) {
        file_ = std::make_unique<ModelFile>(options, options.drafter.path, options.drafter.placement);
        blaming_file([this] { examine_file(); });
    } else if (!options.drafter.no_own_layers) {
        look_for_own_layers();
    }
    if (type_ != COMMON_SPECULATIVE_TYPE_NONE && type_ != COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE) {
        target_.set_rollback(std::min(longest_rollback, options.drafts.longest));
    }
}

// Some architectures have such layers that llama.cpp does not run. It then loads no more when asked to.
void DrafterFile::look_for_own_layers() {
    if (llama_model_n_layer_nextn(&target_.dry_model()) == 0 || !target_.has_tensor(prediction_layer)) {
        return;
    }
    const llama_context_params small = target_.context_parameters({256, 256, 1, 2});
    const int64_t without = weights_in(target_.measure(small));
    target_.load_prediction_layers();
    if (weights_in(target_.measure(small)) > without) {
        type_ = COMMON_SPECULATIVE_TYPE_DRAFT_MTP;
    }
}

void DrafterFile::examine_file() {
    const std::string architecture = architecture_of(file_->dry_model());
    const bool has_only_prediction_layers =
        llama_model_n_layer_nextn(&file_->dry_model()) > 0 && !file_->has_tensor(R"(^blk\.0\.)");
    if (architecture == "eagle3") {
        type_ = COMMON_SPECULATIVE_TYPE_DRAFT_EAGLE3;
    } else if (architecture == "dflash") {
        type_ = COMMON_SPECULATIVE_TYPE_DRAFT_DFLASH;
    } else if (has_only_prediction_layers || architecture == "gemma4-assistant") {
        type_ = COMMON_SPECULATIVE_TYPE_DRAFT_MTP;
        file_->load_prediction_layers();
    } else {
        type_ = COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE;
    }
    require_same_vocabulary();
    if (type_ != COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE) {
        require_made_for_target();
    }
}

// llama.cpp's own check gives its reason only to the log, and minds a BOS setting that does not matter here.
void DrafterFile::require_same_vocabulary() {
    constexpr int most_extra_tokens = 128;
    const llama_vocab* own = llama_model_get_vocab(&file_->dry_model());
    const llama_vocab* wanted = llama_model_get_vocab(&target_.dry_model());
    const int own_size = llama_vocab_n_tokens(own);
    const int wanted_size = llama_vocab_n_tokens(wanted);
    const auto refuse = [](const std::string& difference) {
        throw LoadFailed("it has another vocabulary (" + difference + "). Choose a smaller model of the same family.");
    };
    if (own_size == 0 || std::abs(own_size - wanted_size) > most_extra_tokens) {
        refuse(std::to_string(own_size) + " tokens, against " + std::to_string(wanted_size));
    }
    const auto is_learnt = [](const llama_vocab* vocabulary, Token token) {
        return (llama_vocab_get_attr(vocabulary, token) & LLAMA_TOKEN_ATTR_NORMAL) != 0;
    };
    // The versions of a model often name their spare tokens differently, which costs a draft little.
    for (Token token = 0; token < std::min(own_size, wanted_size); ++token) {
        const std::string text = llama_vocab_get_text(own, token);
        if (text != llama_vocab_get_text(wanted, token) && is_learnt(own, token) && is_learnt(wanted, token)) {
            refuse("token " + std::to_string(token) + " is \"" + common_token_to_piece(own, token) + "\", against \"" +
                   common_token_to_piece(wanted, token) + "\"");
        }
    }
}

// llama.cpp would abort.
void DrafterFile::require_made_for_target() {
    const llama_model* own = &file_->dry_model();
    const llama_model* target = &target_.dry_model();
    const bool is_mtp = type_ == COMMON_SPECULATIVE_TYPE_DRAFT_MTP;
    const int width = is_mtp ? llama_model_n_embd_out(target) : llama_model_n_embd(target);
    const std::string stated = file_->metadata(".target_hidden_size");
    const int expected = stated.empty() ? llama_model_n_embd_out(own) : std::stoi(stated);
    const std::string next_step = ". Choose the one that was trained for this model.";
    if (expected != width) {
        throw LoadFailed("it reads a model of width " + std::to_string(expected) + ", and this one has " +
                         std::to_string(width) + next_step);
    }
    const int32_t* layers = llama_model_target_layer_ids(own);
    const int last = llama_model_n_layer(target) - (type_ == COMMON_SPECULATIVE_TYPE_DRAFT_EAGLE3 ? 0 : 1);
    for (uint32_t index = 0; index < llama_model_target_layer_ids_n(own); ++index) {
        if (layers[index] < 0 || layers[index] > last) {
            throw LoadFailed("it reads layer " + std::to_string(layers[index]) + ", and this model has " +
                             std::to_string(llama_model_n_layer(target)) + next_step);
        }
    }
}

int DrafterFile::view_size(const Capacity& capacity) {
    const int trained = llama_model_n_ctx_train(&file_->dry_model());
    return std::min(
        {DraftModel::longest_view, std::max(capacity.context_size, 256), trained > 0 ? trained : to_the_end});
}

llama_context_params DrafterFile::context_for(const Capacity& capacity) {
    if (type_ == COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE) {
        const int views = std::min(capacity.parallel_requests, DraftModel::most_views);
        const int ids = views * ids_per_conversation(memory_kind_of(file_->dry_model()));
        return file_->context_parameters({view_size(capacity), views * view_size(capacity), views, ids});
    }
    llama_context_params parameters =
        context_parameters(options_, options_.drafter.placement, capacity, memory_kind_of(target_.dry_model()));
    const bool is_mtp = type_ == COMMON_SPECULATIVE_TYPE_DRAFT_MTP;
    parameters.ctx_type = is_mtp ? LLAMA_CONTEXT_TYPE_MTP : LLAMA_CONTEXT_TYPE_DEFAULT;
    // EAGLE-3 gives an output for every token that it reads, and DFlash for every token of a block.
    parameters.n_outputs_max = is_mtp ? parameters.n_outputs_max : parameters.n_batch;
    return parameters;
}

MemoryUse DrafterFile::measure(const Capacity& capacity) {
    if (type_ == COMMON_SPECULATIVE_TYPE_NONE) {
        return {};
    }
    return blaming_file([&] {
        if (file_ && type_ != COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE) {
            // These borrow tensors from the target, and so cannot be set up without it.
            MemoryUse use;
            use[ram].weights = static_cast<int64_t>(llama_model_size(&file_->dry_model()));
            return use;
        }
        MemoryUse use = (file_ ? *file_ : target_).measure(context_for(capacity));
        for (auto& [place, used] : use) {
            used.weights = file_ ? used.weights : 0;
        }
        return use;
    });
}

std::shared_ptr<Drafter> DrafterFile::load(const ModelPointer& weights, LlamaRunner& runner, const Capacity& capacity,
                                           ModelFacts& facts) {
    auto drafter =
        type_ == COMMON_SPECULATIVE_TYPE_NONE ? nullptr : open(weights, runner, capacity, facts.spare_memory);
    if (drafter) {
        facts.notes.push_back(std::string("Drafts come from ") + name_of(type_) + " too.");
    } else if (!problem_.empty()) {
        facts.notes.push_back("Its prediction layers cannot be used, so --nomtp saves their memory: " + problem_);
    }
    return drafter;
}

std::shared_ptr<Drafter> DrafterFile::open(const ModelPointer& weights, LlamaRunner& runner, const Capacity& capacity,
                                           uint64_t spare_ram) {
    const kernels::InstructionSet instruction_set = kernels::best_instruction_set(options_.kernels);
    return blaming_file([&]() -> std::shared_ptr<Drafter> {
        const llama_context_params context = context_for(capacity);
        if (type_ != COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE) {
            const ModelPointer own = file_ ? file_->load(static_cast<int64_t>(spare_ram)) : weights;
            return std::make_shared<TrainedDrafter>(type_, own, context, runner, options_.drafts.longest,
                                                    instruction_set);
        }
        const int view = view_size(capacity);
        const ModelPointer own = file_->fit_and_load(context);
        return std::make_shared<DraftModel>(std::make_unique<LlamaRunner>(own, context, instruction_set),
                                            llama_vocab_n_tokens(llama_model_get_vocab(own.get())), view);
    });
}

} // namespace kcpp
