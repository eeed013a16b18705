// An embedding model or a reranker on llama.cpp.
#pragma once

#include "adapter/embedding/pair_inputs.h"
#include "adapter/embedding/pooling.h"
#include "adapter/kernels/kernels.h"
#include "adapter/pulse.h"
#include "adapter/runner/memory_use.h"

#include <common.h>
#include <llama-cpp.h>

#include <optional>

namespace kcpp {

enum class Attention : uint8_t { automatic, causal, bidirectional };

// As kcpp_embedder_options in expose.h.
struct EmbedderOptions {
    std::string path;
    std::string turn_folder;
    int context_size = 0;
    int threads = 0;
    int gpu_layers = 0;
    kernels::InstructionSet kernels = kernels::InstructionSet::avx512; // at most
    Pooling pooling = Pooling::automatic;
    Attention attention = Attention::automatic;
    uint64_t available_memory = 0;
};

struct EmbedderFacts {
    uint64_t parameters = 0;
    int dimensions = 0;
    int context_size = 0;
    int threads = 0;
    bool uses_gpu = false;
    Pooling pooling = Pooling::mean;
    int pass_tokens = 0;   // a pass is best kept to this many, unless it is one passage
    int pass_passages = 0; // and must be kept to this many
};

// Reads no weights. Throws LoadFailed or InvalidArgument.
MemoryEstimate estimate_embedding_model(const EmbedderOptions& options);

class EmbeddingModel {
  public:
    // Throws LoadFailed or InvalidArgument.
    EmbeddingModel(const EmbedderOptions& options, Pulse& pulse);

    const EmbedderFacts& facts() const { return facts_; }
    const llama_model& weights() const { return *model_; }

    // These are for one thread only, and the results last until the next pass.
    void compute(const std::vector<const Passage*>& pass);
    std::vector<const float*> rows(int passage);
    // A reranker's logit.
    float score(int passage);

  private:
    void make_context(const llama_context_params& parameters);

    kernels::InstructionSet kernels_;
    std::shared_ptr<llama_model> model_;
    EmbedderFacts facts_;
    std::optional<PairInputs> pair_inputs_;
    common_threadpools threadpools_; // outlives the context, which uses it
    llama_context_ptr context_;
    common_batch batch_;
    std::vector<int> starts_; // of the last pass's passages, and then its end
};

} // namespace kcpp
