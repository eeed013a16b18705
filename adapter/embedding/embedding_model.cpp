#include "adapter/embedding/embedding_model.h"

#include "adapter/runner/llama_backend.h"

#include <llama-ext.h>

#include <cmath>
#include <filesystem>

namespace kcpp {
namespace {

constexpr int default_context_size = 4096;
// A pass's mask grows with the square of its length, and on a CPU a longer pass is no faster for each token.
constexpr int pass_tokens_on_cpu = 512;
constexpr int pass_tokens_on_gpu = 2048;
constexpr int most_passages = 128;
// Each takes a whole state.
constexpr int most_recurrent_passages = 4;

bool has_classifier(const GgufHeader& header) {
    return header.tensor("cls.output.weight") != nullptr || header.tensor("cls.weight") != nullptr;
}

Pooling pooling_of(const GgufHeader& header, const llama_model& model) {
    switch (header.number(header.text("general.architecture") + ".pooling_type", LLAMA_POOLING_TYPE_NONE)) {
    case LLAMA_POOLING_TYPE_RANK:
        return Pooling::rank;
    case LLAMA_POOLING_TYPE_MEAN:
        return header.tensor("cls.output.weight") != nullptr ? Pooling::rank : Pooling::mean;
    case LLAMA_POOLING_TYPE_CLS:
        return header.tensor("cls.output.weight") != nullptr ? Pooling::rank : Pooling::cls;
    case LLAMA_POOLING_TYPE_LAST:
        return Pooling::last;
    default:
        if (has_classifier(header)) {
            return Pooling::rank;
        }
        // Where attention looks back only, the last token alone has seen the whole text.
        const bool says_how_it_attends = header.has_key(header.text("general.architecture") + ".attention.causal");
        return says_how_it_attends || llama_model_has_encoder(&model) ? Pooling::mean : Pooling::last;
    }
}

void require_reranker(const GgufHeader& header, const llama_model& model) {
    if (!has_classifier(header)) {
        throw LoadFailed("it has no classifier, so it cannot rerank. Give it as --embeddingsmodel, with no --pooling");
    }
    if (llama_model_n_cls_out(&model) > 2) {
        throw LoadFailed("it sorts texts into " + std::to_string(llama_model_n_cls_out(&model)) +
                         " classes, where a reranker gives one score. Choose a reranker");
    }
    if (header.text("general.architecture") == "bert" && PairInputs::are_needed_by(model, header) &&
        header.tensor("cls.weight") == nullptr) {
        throw LoadFailed("it was converted without BERT's pooler layer, so its scores would be wrong. "
                         "Give kcpp the original safetensors, as a folder or as hf:OWNER/REPO");
    }
}

std::shared_ptr<llama_model> load_weights(const EmbedderOptions& options, kernels::InstructionSet instruction_set) {
    require_llama_backend();
    llama_model_params parameters = llama_model_default_params();
    parameters.n_gpu_layers = options.gpu_layers;
    ggml_backend_dev_t no_devices[] = {nullptr};
    parameters.devices = options.gpu_layers == 0 ? no_devices : nullptr;
    parameters.progress_callback = [](float, void*) { return true; };
    // Packed weights replace the mapped file, and cannot give way as that does.
    std::error_code ignored;
    const bool packs =
        instruction_set != kernels::InstructionSet::stock &&
        std::filesystem::file_size(std::filesystem::u8path(options.path), ignored) < options.available_memory / 2;
    parameters.load_mode = packs ? LLAMA_LOAD_MODE_NONE : parameters.load_mode;
    const kernels::Scope packing(packs ? instruction_set : kernels::InstructionSet::stock);
    const LoggedError logged;
    std::shared_ptr<llama_model> model(llama_model_load_from_file(options.path.c_str(), parameters), llama_model_free);
    if (!model) {
        throw LoadFailed(logged.cause());
    }
    if (llama_model_has_encoder(model.get()) && llama_model_has_decoder(model.get())) {
        throw LoadFailed("it is an encoder with a decoder, which makes no embeddings. Choose an embedding model");
    }
    if (llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE) {
        throw LoadFailed("it has no vocabulary");
    }
    return model;
}

} // namespace

EmbeddingModel::EmbeddingModel(const EmbedderOptions& options)
    : kernels_(kernels::best_instruction_set(options.kernels)), model_(load_weights(options, kernels_)) {
    const GgufHeader header(options.path);
    facts_.pooling = options.pooling == Pooling::automatic ? pooling_of(header, *model_) : options.pooling;
    if (facts_.pooling == Pooling::rank) {
        require_reranker(header, *model_);
        scores_are_chances_ = header.text("general.architecture").rfind("qwen3", 0) == 0;
        if (PairInputs::are_needed_by(*model_, header)) {
            pair_inputs_.emplace(header);
        }
    }
    facts_.parameters = llama_model_n_params(model_.get());
    facts_.dimensions = facts_.pooling == Pooling::rank ? 1 : llama_model_n_embd_out(model_.get());
    facts_.context_size = std::min(options.context_size > 0 ? options.context_size : default_context_size,
                                   llama_model_n_ctx_train(model_.get()));
    facts_.threads = options.threads > 0 ? options.threads : common_cpu_get_num_math();
    facts_.uses_gpu = options.gpu_layers != 0 && llama_model_n_devices(model_.get()) > 0;
    facts_.pass_tokens = facts_.uses_gpu ? pass_tokens_on_gpu : pass_tokens_on_cpu;
    const bool is_recurrent = llama_model_is_recurrent(model_.get()) || llama_model_is_hybrid(model_.get());
    facts_.pass_passages = is_recurrent ? most_recurrent_passages : most_passages;
    make_context(options);
}

void EmbeddingModel::make_context(const EmbedderOptions& options) {
    llama_context_params parameters = llama_context_default_params();
    parameters.embeddings = true;
    // Pooling is ours, so that each request can choose.
    parameters.pooling_type = facts_.pooling == Pooling::rank ? LLAMA_POOLING_TYPE_RANK : LLAMA_POOLING_TYPE_NONE;
    if (options.attention != Attention::automatic) {
        parameters.attention_type =
            options.attention == Attention::causal ? LLAMA_ATTENTION_TYPE_CAUSAL : LLAMA_ATTENTION_TYPE_NON_CAUSAL;
    }
    parameters.n_ctx = parameters.n_batch = parameters.n_ubatch = std::max(facts_.context_size, facts_.pass_tokens);
    parameters.n_seq_max = facts_.pass_passages;
    parameters.n_threads = parameters.n_threads_batch = facts_.threads;
    parameters.kv_unified = true;
    parameters.no_perf = true;
    const LoggedError logged;
    context_.reset(llama_init_from_model(model_.get(), parameters));
    if (!context_) {
        throw LoadFailed("a pass of " + std::to_string(parameters.n_ctx) + " tokens could not be set up (" +
                         logged.cause() + "); try a smaller --embeddingsmaxctx");
    }
    if (options.attention == Attention::causal && llama_get_memory(context_.get()) == nullptr) {
        throw InvalidArgument("attention", "cannot be causal for this model, which is an encoder");
    }
    batch_ = common_batch(context_.get());
    common_params threading;
    threading.cpuparams.n_threads = threading.cpuparams_batch.n_threads = facts_.threads;
    threadpools_.init(context_.get(), threading);
}

void EmbeddingModel::compute(const std::vector<const Passage*>& pass) {
    batch_.clear();
    starts_ = {0};
    std::vector<std::vector<float>> inputs; // which the batch points into
    for (int sequence = 0; sequence < count(pass); ++sequence) {
        const Passage& passage = *pass[sequence];
        for (int position = 0; position < count(passage.tokens); ++position) {
            if (pair_inputs_) {
                const std::vector<float>& row = inputs.emplace_back(pair_inputs_->row(passage, position));
                batch_.add_embd({row.data(), 1, row.size()}, &position, sequence, true);
            } else {
                batch_.add(passage.tokens[position], position, sequence, true);
            }
        }
        starts_.push_back(batch_.size());
    }
    llama_memory_t memory = llama_get_memory(context_.get());
    if (memory != nullptr) {
        llama_memory_clear(memory, /*data=*/false);
    }
    const LoggedError logged;
    const kernels::Scope scope(kernels_);
    if (llama_process(context_.get(), memory != nullptr ? LLAMA_PROCESS_TYPE_DECODE : LLAMA_PROCESS_TYPE_ENCODE,
                      batch_.get()) != 0) {
        throw std::runtime_error("the embedding model could not compute a pass: " + logged.cause());
    }
    llama_synchronize(context_.get());
}

std::vector<const float*> EmbeddingModel::rows(int passage) {
    std::vector<const float*> found;
    for (int index = starts_.at(passage); index < starts_.at(passage + 1); ++index) {
        if (found.emplace_back(llama_get_embeddings_ith(context_.get(), index)) == nullptr) {
            throw std::runtime_error("the model gave no embeddings");
        }
    }
    return found;
}

float EmbeddingModel::score(int passage) {
    constexpr float least_chance = 1e-30F;
    const float* outputs = llama_get_embeddings_seq(context_.get(), passage);
    if (outputs == nullptr) {
        throw std::runtime_error("the model gave no score");
    }
    if (llama_model_n_cls_out(model_.get()) < 2) {
        return outputs[0];
    }
    // Qwen's are the chances of "yes" and "no". Any other two are the logits of "irrelevant" and "relevant".
    return scores_are_chances_ ? std::log(std::max(outputs[0], least_chance) / std::max(outputs[1], least_chance))
                               : outputs[1] - outputs[0];
}

} // namespace kcpp
