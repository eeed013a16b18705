#pragma once

#include "adapter/runner/model.h"

#include <llama.h>

#include <string>
#include <vector>

namespace kcpp {

// Changes when the file does.
uint64_t file_key_of(const std::string& path);

// Sets `state_terms` and `state_key`, from the model's files and overrides, llama.cpp and the context's settings.
void describe_states(ModelFacts& facts, const std::string& path, const llama_model& model,
                     const llama_context_params& parameters, const std::vector<std::string>& metadata_overrides = {});

} // namespace kcpp
