#include "adapter/cache/hashing.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace kcpp {

uint64_t hash_of(const void* data, size_t bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(data, bytes, seed);
}

} // namespace kcpp
