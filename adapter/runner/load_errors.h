#pragma once

#include <string>

namespace kcpp {

// From llama.cpp's reason for refusing a model or a context, to the cause in a user's terms and the next step.
std::string explain_load_failure(std::string reason);

} // namespace kcpp
