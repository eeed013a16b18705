// Between expose.h and the embedder's own types.
#pragma once

#include "adapter/embedding/embedder.h"
#include "expose.h"

namespace kcpp::abi {

EmbedderOptions translate(const kcpp_embedder_options& given);
void translate(const EmbedderFacts& facts, kcpp_embedder_info& result);
kcpp_status embed(Embedder& embedder, const kcpp_embed_request& given, kcpp_buffer& values, kcpp_buffer& records);

} // namespace kcpp::abi
