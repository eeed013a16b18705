#include "adapter/abi/embedding.h"

#include "adapter/abi/arguments.h"
#include "adapter/abi/loading.h"

namespace kcpp::abi {
namespace {

static_assert(static_cast<int>(Pooling::none) == KCPP_POOLING_NONE);
static_assert(static_cast<int>(Pooling::rank) == KCPP_POOLING_RANK);
static_assert(static_cast<int>(Attention::bidirectional) == KCPP_ATTENTION_BIDIRECTIONAL);

Pooling pooling_of(int32_t given) {
    if (given < KCPP_POOLING_AUTO || given > KCPP_POOLING_RANK) {
        throw InvalidArgument("pooling", "is not a kcpp_pooling");
    }
    return static_cast<Pooling>(given);
}

EmbeddingRequest request_of(const kcpp_embed_request& given) {
    EmbeddingRequest request;
    request.texts = texts_of(given.texts, "texts");
    const int32_t* next = given.tokens;
    for (const size_t length : copy_of<std::vector<size_t>>(given.token_counts, given.token_list_count, "tokens")) {
        request.token_lists.push_back(copy_of<Tokens>(next, length, "tokens"));
        next += length;
    }
    if (given.query != nullptr) {
        request.query = text_of(given.query, given.query_length, "query");
    }
    request.shape = {pooling_of(given.pooling), given.dimensions, given.norm};
    request.truncate = given.truncate != 0;
    return request;
}

} // namespace

EmbedderOptions translate(const kcpp_embedder_options& given) {
    if (given.attention < KCPP_ATTENTION_AUTO || given.attention > KCPP_ATTENTION_BIDIRECTIONAL) {
        throw InvalidArgument("attention", "is not a kcpp_attention");
    }
    EmbedderOptions options;
    options.path = text_of(given.path, given.path_length, "path");
    options.turn_folder = text_of(given.turn_folder, given.turn_folder_length, "turn_folder");
    options.available_memory = given.available_memory;
    options.context_size = given.context_size;
    options.threads = given.threads;
    options.gpu_layers = given.gpu_layers;
    options.kernels = instruction_limit(given.kernels);
    options.pooling = pooling_of(given.pooling);
    options.attention = static_cast<Attention>(given.attention);
    return options;
}

void translate(const EmbedderFacts& facts, kcpp_embedder_info& result) {
    result.parameters = facts.parameters;
    result.dimensions = facts.dimensions;
    result.context_size = facts.context_size;
    result.pooling = static_cast<int32_t>(facts.pooling);
    result.threads = facts.threads;
    result.uses_gpu = facts.uses_gpu ? 1 : 0;
}

kcpp_status embed(Embedder& embedder, const kcpp_embed_request& given, kcpp_buffer& values, kcpp_buffer& records) {
    const std::shared_ptr<EmbeddingJob> job = embedder.prepare(request_of(given));
    std::vector<kcpp_embedded> described;
    for (const Passage& passage : job->passages) {
        const int length = count(passage.tokens);
        described.push_back({sizeof(kcpp_embedded), length, passage.truncated, job->shape.rows_for(length)});
    }
    values.length = job->offsets.back() * sizeof(float);
    if (write_to(&records, described) != KCPP_OK || values.length > values.capacity) {
        return KCPP_BUFFER_TOO_SMALL;
    }
    const auto goes_on = [&](float fraction) {
        return given.on_progress == nullptr || given.on_progress(fraction, given.user_data) != 0;
    };
    return embedder.compute(job, goes_on) ? write_to(&values, job->values) : KCPP_CANCELLED;
}

} // namespace kcpp::abi
