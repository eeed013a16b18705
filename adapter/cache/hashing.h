#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kcpp {

// XXH3. Stored files depend on it.
uint64_t hash_of(const void* data, size_t bytes, uint64_t seed = 0);

inline uint64_t hash_of(std::string_view text, uint64_t seed = 0) {
    return hash_of(text.data(), text.size(), seed);
}

} // namespace kcpp
