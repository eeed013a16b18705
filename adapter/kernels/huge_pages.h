#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace kcpp::kernels {

// For memory that is read from end to end for every token, and has not been touched yet. Only advice.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef __linux__
    constexpr size_t huge_page = size_t{2} << 20;
    const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % huge_page;
    if (size >= skipped + huge_page) {
        madvise(static_cast<char*>(memory) + skipped, (size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    }
#endif
}

} // namespace kcpp::kernels
