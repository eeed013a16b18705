// The files of a model, and the tensors in them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace kcpp {

// As llama.cpp finds the parts of a split model: NAME-00001-of-00003.gguf and so on.
std::vector<std::string> parts_of(const std::string& first_part, int parts);

// In bytes and by name, for all parts. Throws LoadFailed.
std::map<std::string, int64_t> tensor_sizes_of(const std::vector<std::string>& parts);

} // namespace kcpp
