file(GLOB driver_sources CONFIGURE_DEPENDS *.cpp)
add_library(kcpp_kernels STATIC ${driver_sources})
compile_by_folder(kcpp_kernels ${driver_sources})
target_include_directories(kcpp_kernels PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(kcpp_kernels PUBLIC llama_cpp Threads::Threads)

# Only these two files get the vector instructions, so one binary runs on any x86-64 CPU. They use GCC's vector
# extensions, which MSVC lacks and MinGW misaligns on the stack. Where they are left out, llama.cpp computes everything.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT WIN32 AND NOT CMAKE_OSX_ARCHITECTURES MATCHES arm)
    target_sources(kcpp_kernels PRIVATE simd/avx2.cpp simd/avx512.cpp)
    target_compile_definitions(kcpp_kernels PRIVATE KCPP_X86_KERNELS)
    # Fused multiplications are written out, so that a sum does not depend on which tile computed it.
    set(avx2 -mavx2 -mfma -mf16c -ffp-contract=off -fno-math-errno)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
        # GCC 12 warns of its own intrinsics' headers.
        list(APPEND avx512 -Wno-unknown-warning-option -Wno-uninitialized -Wno-maybe-uninitialized)
    endif()
    set_source_files_properties(simd/avx2.cpp PROPERTIES COMPILE_OPTIONS "${avx2}")
    set_source_files_properties(simd/avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512}")
endif()
