# Builds the pinned llama.cpp into a prefix that the adapter, the tests and the benchmark share.
cmake_minimum_required(VERSION 3.24)
project(kcpp_llama C CXX)

set(LLAMA_CPP_SOURCE "" CACHE PATH "The llama.cpp source tree")

# Without these, git would describe whichever repository encloses the source.
set(LLAMA_BUILD_COMMIT f5e6915c2)
set(LLAMA_BUILD_NUMBER 0)
set(GIT_EXE OFF)

foreach(option IN ITEMS BUILD_SHARED_LIBS GGML_BACKEND_DL GGML_RPC LLAMA_BUILD_COMMON)
    set(${option} ON CACHE BOOL "" FORCE)
endforeach()
# Declared so that llama-server, the benchmark's baseline, can be built on request.
foreach(option IN ITEMS LLAMA_BUILD_TOOLS LLAMA_BUILD_SERVER)
    set(${option} ON CACHE BOOL "" FORCE)
endforeach()
# Each of these would download something, or link a library that only this machine has.
foreach(option IN ITEMS LLAMA_OPENSSL LLAMA_SUBPROCESS LLAMA_USE_PREBUILT_UI GGML_RPC_RDMA)
    set(${option} OFF CACHE BOOL "" FORCE)
endforeach()
set(LLAMA_ALL_WARNINGS OFF CACHE BOOL "" FORCE)
include(modules.cmake)
if(NOT KCPP_MODULES STREQUAL cpu)
    include(cpu_features.cmake)
endif()

set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")

add_subdirectory("${LLAMA_CPP_SOURCE}" upstream EXCLUDE_FROM_ALL)
include(cpu_hook/patch.cmake)
include(template_hook/patch.cmake)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE "${LLAMA_CPP_SOURCE}/ggml/src/ggml-cpu/amx/mmq.cpp" TARGET_DIRECTORY ggml-base
                 APPEND PROPERTY COMPILE_OPTIONS "-include${CMAKE_CURRENT_SOURCE_DIR}/amx_barriers.h")
endif()

# Each of the chat parsers would take seconds only to read the same headers.
file(GLOB parsers "${LLAMA_CPP_SOURCE}/common/parsers/*.cpp")
set_source_files_properties(${parsers} TARGET_DIRECTORY llama-common PROPERTIES UNITY_GROUP parsers)
set_target_properties(llama-common PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# Our own file names keep these apart from any other llama.cpp loaded in the same process.
set(libraries ggml-base ggml llama llama-common mtmd)
foreach(library IN LISTS libraries)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME kcpp-${library})
endforeach()

# A wheel cannot hold symbolic links, so no file gets a version suffix.
foreach(target IN LISTS libraries GGML_AVAILABLE_BACKENDS)
    set_property(TARGET ${target} PROPERTY VERSION)
    set_property(TARGET ${target} PROPERTY SOVERSION)
    if(target STREQUAL ggml-cpu)
        install(FILES $<TARGET_FILE:${target}> DESTINATION lib COMPONENT native)
    else()
        install(FILES $<TARGET_FILE:${target}> DESTINATION lib)
    endif()
endforeach()
if(WIN32)
    # The adapter calls a few functions of llama's that are not in its public header.
    set_target_properties(llama PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
    target_link_options(llama PRIVATE $<$<BOOL:${MINGW}>:-Wl,--export-all-symbols>)
    foreach(library IN LISTS libraries)
        install(FILES $<TARGET_LINKER_FILE:${library}> DESTINATION implib)
    endforeach()
endif()
add_custom_target(shipped ALL DEPENDS ${libraries} ${GGML_AVAILABLE_BACKENDS})
if(KCPP_MODULES)
    add_modules_target()
endif()

install(DIRECTORY
            "${LLAMA_CPP_SOURCE}/include/" "${LLAMA_CPP_SOURCE}/ggml/include/"
            "${LLAMA_CPP_SOURCE}/common/" "${LLAMA_CPP_SOURCE}/vendor/nlohmann"
        DESTINATION include/llama.cpp
        FILES_MATCHING PATTERN "*.h" PATTERN "*.hpp")
install(FILES "${LLAMA_CPP_SOURCE}/src/llama-ext.h" "${LLAMA_CPP_SOURCE}/src/llama-arch.h"
              "${LLAMA_CPP_SOURCE}/src/llama-grammar.h" "${LLAMA_CPP_SOURCE}/vendor/hash/xxhash/xxhash.h"
              "${LLAMA_CPP_SOURCE}/tools/mtmd/mtmd.h" "${LLAMA_CPP_SOURCE}/tools/mtmd/mtmd-helper.h"
              "${LLAMA_CPP_SOURCE}/vendor/stb/stb_image.h"
        DESTINATION include/llama.cpp)
install(FILES "${LLAMA_CPP_SOURCE}/LICENSE" DESTINATION licenses RENAME llama.cpp.txt)
install(FILES "${LLAMA_CPP_SOURCE}/vendor/hash/xxhash/LICENSE" DESTINATION licenses RENAME xxhash.txt)
install(FILES "${LLAMA_CPP_SOURCE}/licenses/LICENSE-jsonhpp" DESTINATION licenses RENAME nlohmann-json.txt)
install(FILES "${LLAMA_CPP_SOURCE}/vendor/cpp-httplib/LICENSE" DESTINATION licenses RENAME cpp-httplib.txt)
# These two have their terms at the end of their one file.
foreach(name IN ITEMS stb/stb_image miniaudio/miniaudio)
    file(READ "${LLAMA_CPP_SOURCE}/vendor/${name}.h" text)
    string(FIND "${text}" "This software is available" start REVERSE)
    string(SUBSTRING "${text}" ${start} -1 terms)
    cmake_path(GET name FILENAME name)
    file(CONFIGURE OUTPUT "licenses/${name}.txt" CONTENT "@terms@" @ONLY)
    install(FILES "${CMAKE_BINARY_DIR}/licenses/${name}.txt" DESTINATION licenses)
endforeach()
