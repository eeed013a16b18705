# One set of backend modules, built in a tree of its own so that the libraries above them are compiled only once.
# KCPP_MODULES is `cpu`, for a module for each family of CPU, or a GPU backend: `vulkan`, `cuda` or `hip`.
set(KCPP_MODULES "" CACHE STRING "The set of modules that this tree builds")

if(KCPP_MODULES STREQUAL cpu)
    set(GGML_NATIVE OFF CACHE BOOL "" FORCE)
    set(GGML_CPU_ALL_VARIANTS ON CACHE BOOL "" FORCE)
elseif(KCPP_MODULES)
    string(TOUPPER "GGML_${KCPP_MODULES}" backend_option)
    set(${backend_option} ON CACHE BOOL "" FORCE)
    set(GGML_NATIVE OFF CACHE BOOL "" FORCE)
    # It would link a library that only this machine has.
    set(GGML_CUDA_NCCL OFF CACHE BOOL "")
endif()

function(add_modules_target)
    set(modules ${GGML_AVAILABLE_BACKENDS})
    list(FILTER modules INCLUDE REGEX "^ggml-${KCPP_MODULES}")
    # Each of these is little faster than the one before it, and takes as long to compile.
    list(FILTER modules EXCLUDE REGEX "-(sse42|ivybridge|piledriver|cannonlake|cascadelake|cooperlake)$")
    add_custom_target(modules DEPENDS ${modules})
    foreach(module IN LISTS modules)
        install(FILES $<TARGET_FILE:${module}> DESTINATION lib COMPONENT modules)
    endforeach()
endfunction()
