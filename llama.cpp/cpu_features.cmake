# Turns on the vector instructions of the machine that builds. GGML_NATIVE would do this, but on x86
# it cannot be combined with backends that load at run time.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    return()
endif()

set(GGML_NATIVE OFF CACHE BOOL "" FORCE)
if(MSVC OR CMAKE_CROSSCOMPILING)
    return()
endif()

set(KCPP_MARCH native CACHE STRING "The CPU to build for")
file(TOUCH "${CMAKE_BINARY_DIR}/empty.c")
execute_process(
    COMMAND "${CMAKE_C_COMPILER}" -march=${KCPP_MARCH} -dM -E "${CMAKE_BINARY_DIR}/empty.c"
    OUTPUT_VARIABLE native_macros
    COMMAND_ERROR_IS_FATAL ANY)

foreach(feature IN ITEMS
        SSE42=SSE4_2 AVX=AVX AVX2=AVX2 F16C=F16C FMA=FMA BMI2=BMI2 AVX_VNNI=AVXVNNI
        AVX512=AVX512BW AVX512_VBMI=AVX512VBMI AVX512_VNNI=AVX512VNNI AVX512_BF16=AVX512BF16
        AMX_TILE=AMX_TILE AMX_INT8=AMX_INT8)
    string(REPLACE "=" ";" feature "${feature}")
    list(GET feature 0 option)
    list(GET feature 1 macro)
    if(native_macros MATCHES "#define __${macro}__ ")
        set(GGML_${option} ON CACHE BOOL "" FORCE)
    else()
        set(GGML_${option} OFF CACHE BOOL "" FORCE)
    endif()
endforeach()
