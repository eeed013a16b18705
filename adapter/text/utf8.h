#pragma once

#include <string>
#include <string_view>

namespace kcpp {

// The length of `bytes` without a last character that is still unfinished.
size_t whole_utf8_length(std::string_view bytes);

// Replaces each malformed run with U+FFFD, as the Unicode standard recommends.
std::string repair_utf8(std::string_view bytes);

} // namespace kcpp
