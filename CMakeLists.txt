# Builds the adapter as one shared library, and installs it with llama.cpp's libraries and the Python binding.
cmake_minimum_required(VERSION 3.25)
project(kcpp CXX)

option(KCPP_TESTS "Build the C++ tests and the scripted library" OFF)
option(KCPP_FUZZ "Build the fuzzer; this needs Clang" OFF)
set(KCPP_SANITIZERS "" CACHE STRING "For our own code, as -fsanitize takes them")
set(KCPP_LLAMA_PREFIX "" CACHE PATH "A prefix made by llama.cpp/build.py; if empty, one is built here")
set(KCPP_SHIPPED_PREFIX "" CACHE PATH "Another such prefix, whose libraries and modules are the ones installed")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
endif()

if(NOT KCPP_LLAMA_PREFIX)
    set(KCPP_LLAMA_PREFIX "${PROJECT_SOURCE_DIR}/build/llama.cpp/prefix")
    cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
    execute_process(
        COMMAND "${CMAKE_COMMAND}" -E env --modify "PATH=path_list_prepend:${cmake_folder}"
                "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/llama.cpp/build.py" "${PROJECT_SOURCE_DIR}/build/llama.cpp"
        COMMAND_ERROR_IS_FATAL ANY)
endif()
if(NOT KCPP_SHIPPED_PREFIX)
    set(KCPP_SHIPPED_PREFIX "${KCPP_LLAMA_PREFIX}")
endif()

add_library(llama_cpp INTERFACE)
target_include_directories(llama_cpp SYSTEM INTERFACE "${KCPP_LLAMA_PREFIX}/include/llama.cpp")
foreach(name IN ITEMS mtmd llama-common llama ggml ggml-base)
    find_library(library_${name} kcpp-${name} PATHS "${KCPP_LLAMA_PREFIX}" PATH_SUFFIXES implib lib
                 NO_DEFAULT_PATH NO_CACHE REQUIRED)
    target_link_libraries(llama_cpp INTERFACE "${library_${name}}")
endforeach()

if(MSVC)
    add_compile_options(/utf-8 /bigobj)
    add_compile_definitions(NOMINMAX _USE_MATH_DEFINES)
else()
    add_compile_options(-Wall -Wextra -Wpedantic -Wshadow)
endif()
if(KCPP_SANITIZERS)
    add_compile_options(-fsanitize=${KCPP_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
    add_compile_definitions(_GLIBCXX_ASSERTIONS)
    add_link_options(-fsanitize=${KCPP_SANITIZERS})
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
        add_compile_options(-Wno-maybe-uninitialized) # instrumented, GCC 12 warns of its own <regex>
    endif()
endif()

include(cmake/unity.cmake)
add_subdirectory(adapter/kernels)
add_subdirectory(release/starter EXCLUDE_FROM_ALL)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS adapter/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX "/load_model\\.cpp$|/adapter/kernels/")
add_library(kcpp_engine OBJECT gpttype_adapter.cpp ${engine_sources})
# This one includes windows.h, whose macros would reach the files after it.
list(FILTER engine_sources EXCLUDE REGEX "/core_turns\\.cpp$")
compile_by_folder(kcpp_engine ${engine_sources})
target_include_directories(kcpp_engine PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(kcpp_engine PUBLIC KCPP_BUILDING)
target_link_libraries(kcpp_engine PUBLIC kcpp_kernels llama_cpp Threads::Threads)

add_custom_command(
    OUTPUT generated/unicode_tables.inc
    COMMAND Python::Interpreter -P "${PROJECT_SOURCE_DIR}/scripts/generate_unicode_tables.py"
            generated/unicode_tables.inc
    DEPENDS scripts/generate_unicode_tables.py)
add_custom_target(unicode_tables DEPENDS generated/unicode_tables.inc)
add_dependencies(kcpp_engine unicode_tables)
target_include_directories(kcpp_engine SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated")

add_library(kcpp SHARED adapter/runner/load_model.cpp)
target_link_libraries(kcpp PRIVATE kcpp_engine)

foreach(name IN ITEMS sampler_speed planner_speed cache_drift)
    add_executable(${name} EXCLUDE_FROM_ALL bench/native/${name}.cpp adapter/runner/load_model.cpp)
    target_link_libraries(${name} PRIVATE kcpp_engine)
endforeach()

foreach(program IN ITEMS model_logits model_speed quantize shape_speed)
    add_executable(${program} EXCLUDE_FROM_ALL bench/native/${program}.cpp)
    target_link_libraries(${program} PRIVATE kcpp_kernels)
endforeach()

add_custom_command(
    OUTPUT declarations.py
    COMMAND Python::Interpreter -P "${PROJECT_SOURCE_DIR}/kcpp/engine/generate_declarations.py"
            "${PROJECT_SOURCE_DIR}/expose.h" declarations.py
    DEPENDS expose.h kcpp/engine/generate_declarations.py)
set(llama_headers "${KCPP_LLAMA_PREFIX}/include/llama.cpp")
file(GLOB llama_header_files "${llama_headers}/llama.h" "${llama_headers}/gg*.h")
add_custom_command(
    OUTPUT llama_h.py llama_h.pyi
    COMMAND Python::Interpreter -B -m scripts.generate_libllama "${llama_headers}" "${PROJECT_BINARY_DIR}/llama_h"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS scripts/generate_libllama.py scripts/c_headers.py ${llama_header_files})
add_custom_target(declarations ALL DEPENDS declarations.py llama_h.py llama_h.pyi)

set(native kcpp/engine/_native)
install(TARGETS kcpp LIBRARY DESTINATION ${native} RUNTIME DESTINATION ${native})
install(FILES "${CMAKE_BINARY_DIR}/declarations.py" "${CMAKE_BINARY_DIR}/llama_h.py" "${CMAKE_BINARY_DIR}/llama_h.pyi"
        DESTINATION ${native})
install(DIRECTORY "${KCPP_SHIPPED_PREFIX}/lib/" "${KCPP_SHIPPED_PREFIX}/licenses" DESTINATION ${native})
# A module that an earlier build installed would still be loaded.
install(CODE "set(folder \"\${CMAKE_INSTALL_PREFIX}/${native}\")\nset(shipped [[${KCPP_SHIPPED_PREFIX}/lib]])")
install(CODE [[
    file(GLOB modules "${folder}/libggml-*" "${folder}/ggml-*")
    foreach(module IN LISTS modules)
        cmake_path(GET module FILENAME name)
        if(NOT EXISTS "${shipped}/${name}")
            file(REMOVE "${module}")
        endif()
    endforeach()]])
if(SKBUILD)
    include(release/resources.cmake)
endif()
# Some files from before GGUF hold a damaged vocabulary, or none.
find_path(llama_vocabularies ggml-vocab-mpt.gguf PATHS ENV LLAMA_CPP_SOURCE "${KCPP_LLAMA_PREFIX}/../source"
          PATH_SUFFIXES models NO_DEFAULT_PATH NO_CACHE REQUIRED)
install(FILES "${llama_vocabularies}/ggml-vocab-mpt.gguf" "${llama_vocabularies}/ggml-vocab-refact.gguf"
        DESTINATION otherarch/_vocabularies)

if(KCPP_TESTS)
    add_subdirectory(tests/native)
    add_subdirectory(tests/fuzz/native)
endif()
