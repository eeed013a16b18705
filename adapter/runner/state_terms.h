#pragma once

#include "adapter/cache/hashing.h"

#include <map>
#include <string>

namespace kcpp {

// A saved state means the same wherever these are the same: the "weights", the "engine", and settings by their names.
using StateTerms = std::map<std::string, std::string>;

inline uint64_t key_of(const StateTerms& terms) {
    uint64_t key = 0;
    for (const auto& [name, value] : terms) {
        key = hash_of(value, hash_of(name, key));
    }
    return key;
}

} // namespace kcpp
