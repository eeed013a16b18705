#pragma once

#include <llama.h>

#include <string>
#include <vector>

namespace kcpp {

// Changes when the file does.
uint64_t file_key_of(const std::string& path);

// A hash of all that a saved state's meaning depends on: the model's files and overrides, llama.cpp and the
// context's settings.
uint64_t state_key_of(const std::string& path, const llama_model& model, const llama_context_params& parameters,
                      const std::vector<std::string>& metadata_overrides = {});

} // namespace kcpp
