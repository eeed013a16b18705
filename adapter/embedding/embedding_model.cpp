#include "adapter/embedding/embedding_model.h"

#include "adapter/runner/model.h"
#include "adapter/runner/model_file.h"

#include <llama-ext.h>

#include <cmath>

namespace kcpp {
namespace {

constexpr int default_context_size = 4096;
// A pass's mask grows with the square of its length, and on a CPU a longer pass is no faster for each token.
constexpr int pass_tokens_on_cpu = 512;
constexpr int pass_tokens_on_gpu = 2048;
constexpr int most_passages_in_pass = 128;
// Each takes a whole state.
constexpr int most_recurrent_passages = 4;

bool has_classifier(const GgufHeader& header) {
    return header.tensor("cls.output.weight") != nullptr || header.tensor("cls.weight") != nullptr;
}

Pooling pooling_of(const GgufHeader& header, const llama_model& model) {
    const std::string architecture = architecture_of(model);
    const int stated = header.number(architecture + ".pooling_type", LLAMA_POOLING_TYPE_NONE);
    // Some rerankers' files state the pooling that comes before their classifier.
    if (stated == LLAMA_POOLING_TYPE_RANK || header.tensor("cls.output.weight") != nullptr) {
        return Pooling::rank;
    }
    switch (stated) {
    case LLAMA_POOLING_TYPE_MEAN:
        return Pooling::mean;
    case LLAMA_POOLING_TYPE_CLS:
        return Pooling::cls;
    case LLAMA_POOLING_TYPE_LAST:
        return Pooling::last;
    default:
        break;
    }
    if (has_classifier(header)) {
        return Pooling::rank;
    }
    // Where attention looks back only, the last token alone has seen the whole text.
    const bool looks_ahead = metadata_of(model, architecture + ".attention.causal") == "false";
    return looks_ahead || llama_model_has_encoder(&model) ? Pooling::mean : Pooling::last;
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

void require_embedder(const llama_model& model) {
    if (llama_model_has_encoder(&model) && llama_model_has_decoder(&model)) {
        throw LoadFailed("it is an encoder with a decoder, which makes no embeddings. Choose an embedding model");
    }
    if (llama_vocab_type(llama_model_get_vocab(&model)) == LLAMA_VOCAB_TYPE_NONE) {
        throw LoadFailed("it has no vocabulary");
    }
}

EmbedderFacts facts_for(ModelFile& file, const GgufHeader& header, const EmbedderOptions& options) {
    const llama_model& model = file.dry_model();
    require_embedder(model);
    EmbedderFacts facts;
    facts.pooling = options.pooling == Pooling::automatic ? pooling_of(header, model) : options.pooling;
    if (facts.pooling == Pooling::rank) {
        require_reranker(header, model);
    }
    facts.parameters = llama_model_n_params(&model);
    facts.dimensions = facts.pooling == Pooling::rank ? 1 : llama_model_n_embd_out(&model);
    facts.context_size = std::min(options.context_size > 0 ? options.context_size : default_context_size,
                                  llama_model_n_ctx_train(&model));
    facts.threads = options.threads > 0 ? options.threads : common_cpu_get_num_math();
    facts.pass_tokens = file.gpu_layers() > 0 ? pass_tokens_on_gpu : pass_tokens_on_cpu;
    const bool is_recurrent = llama_model_is_recurrent(&model) || llama_model_is_hybrid(&model);
    facts.pass_passages = is_recurrent ? most_recurrent_passages : most_passages_in_pass;
    return facts;
}

llama_context_params context_for(const EmbedderFacts& facts, const EmbedderOptions& options) {
    llama_context_params parameters = llama_context_default_params();
    parameters.embeddings = true;
    // Pooling is ours, so that each request can choose.
    parameters.pooling_type = facts.pooling == Pooling::rank ? LLAMA_POOLING_TYPE_RANK : LLAMA_POOLING_TYPE_NONE;
    if (options.attention != Attention::automatic) {
        parameters.attention_type =
            options.attention == Attention::causal ? LLAMA_ATTENTION_TYPE_CAUSAL : LLAMA_ATTENTION_TYPE_NON_CAUSAL;
    }
    parameters.n_ctx = parameters.n_batch = parameters.n_ubatch = std::max(facts.context_size, facts.pass_tokens);
    parameters.n_seq_max = facts.pass_passages;
    parameters.n_threads = parameters.n_threads_batch = facts.threads;
    parameters.kv_unified = true;
    parameters.no_perf = true;
    return parameters;
}

LoadOptions load_options_for(const EmbedderOptions& options) {
    LoadOptions load;
    load.kernels = options.kernels;
    load.available_memory = options.available_memory;
    load.placement.gpu_layers = options.gpu_layers;
    if (options.gpu_layers == 0) {
        load.placement.devices = {"none"}; // or a GPU would still be given memory, to help with long passes
    }
    return load;
}

MemoryEstimate fit(ModelFile& file, const llama_context_params& parameters) {
    file.fit(parameters);
    MemoryEstimate estimate;
    estimate.use = file.measure(parameters);
    // Working memory is touched only as far as inputs are long, so it is no reason to refuse.
    const PlaceUse& used = estimate.use.at(ram);
    if (const int64_t needed = used.weights + used.context; used.available > 0 && needed > used.available) {
        estimate.problem = "it needs " + size_text(needed) + " of RAM, and a model of up to " +
                           size_text(used.available) + " would fit. Choose a smaller one, or lower --embeddingsmaxctx.";
    }
    return estimate;
}

} // namespace

MemoryEstimate estimate_embedding_model(const EmbedderOptions& options) {
    const LoadOptions shared = load_options_for(options);
    ModelFile file(shared, options.path, shared.placement);
    const EmbedderFacts facts = facts_for(file, GgufHeader(options.path), options);
    MemoryEstimate estimate = fit(file, context_for(facts, options));
    estimate.context_size = facts.context_size;
    return estimate;
}

EmbeddingModel::EmbeddingModel(const EmbedderOptions& options, Pulse& pulse)
    : kernels_(kernels::best_instruction_set(options.kernels)) {
    const LoadOptions shared = load_options_for(options);
    ModelFile file(shared, options.path, shared.placement);
    const GgufHeader header(options.path);
    facts_ = facts_for(file, header, options);
    const llama_context_params parameters = context_for(facts_, options);
    const MemoryEstimate estimate = fit(file, parameters);
    if (!estimate.problem.empty()) {
        throw LoadFailed(estimate.problem);
    }
    model_ = file.load(estimate.use.at(ram).spare());
    facts_.uses_gpu =
        options.gpu_layers != 0 && file.parameters().n_gpu_layers != 0 && llama_model_n_devices(model_.get()) > 0;
    if (facts_.pooling == Pooling::rank && PairInputs::are_needed_by(*model_, header)) {
        pair_inputs_.emplace(header);
    }
    make_context(parameters);
    // One pass over a long input may take minutes. This is asked after each of its operations.
    llama_set_abort_callback(
        context_.get(),
        [](void* given) {
            static_cast<Pulse*>(given)->beat();
            return false;
        },
        &pulse);
}

void EmbeddingModel::make_context(const llama_context_params& parameters) {
    const LoggedError logged;
    context_.reset(llama_init_from_model(model_.get(), parameters));
    if (!context_) {
        throw LoadFailed("a pass of " + std::to_string(parameters.n_ctx) + " tokens could not be set up (" +
                         logged.cause() + "); try a smaller --embeddingsmaxctx");
    }
    if (parameters.attention_type == LLAMA_ATTENTION_TYPE_CAUSAL && llama_get_memory(context_.get()) == nullptr) {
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
    const bool are_chances = architecture_of(*model_).rfind("qwen3", 0) == 0;
    return are_chances ? std::log(std::max(outputs[0], least_chance) / std::max(outputs[1], least_chance))
                       : outputs[1] - outputs[0];
}

} // namespace kcpp
