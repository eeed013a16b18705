// Comes before llama.cpp's AMX kernels under GCC, whose intrinsics do not say what memory they read. GCC 12.2 drops
// the stores that describe the tiles, and the first product then ends with an illegal instruction.
#pragma once

#ifdef __AMX_TILE__
#include <immintrin.h>

inline const void* kcpp_once_written(const void* memory) {
    __asm__ volatile("" : : "r"(memory) : "memory");
    return memory;
}

#define _tile_loadconfig(config) _tile_loadconfig(kcpp_once_written(config))

#ifdef _tile_loadd_internal
#undef _tile_loadd
#define _tile_loadd(tile, base, stride) _tile_loadd_internal(tile, kcpp_once_written(base), stride)
#endif
#endif
