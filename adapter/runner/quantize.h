#pragma once

#include <string>

namespace kcpp {

// As kcpp_quantize in expose.h. Throws LoadFailed or InvalidArgument.
void quantize_file(const std::string& source, const std::string& destination, int file_type, int threads);

} // namespace kcpp
