# Adds hook.cpp to every CPU module. The few lines that call it go into copies of two files, so the source tree is
# never changed. A checkout that they do not fit is built without the hook, and computes with llama.cpp's kernels.
set(cpu_source "${LLAMA_CPP_SOURCE}/ggml/src/ggml-cpu")
set(cpu_patched "${CMAKE_BINARY_DIR}/patched")
set(cpu_files ggml-cpu.c ggml-cpu.cpp)
set(misfit "")

foreach(file IN LISTS cpu_files)
    file(READ "${cpu_source}/${file}" text_${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${cpu_source}/${file}")
endforeach()

function(insert_before file anchor lines)
    string(FIND "${text_${file}}" "${anchor}" first)
    string(FIND "${text_${file}}" "${anchor}" last REVERSE)
    if(first EQUAL -1 OR NOT first EQUAL last)
        set(misfit "${file} lacks a single '${anchor}'" PARENT_SCOPE)
    endif()
    string(REPLACE "${anchor}" "${lines}${anchor}" text "${text_${file}}")
    set(text_${file} "${text}" PARENT_SCOPE)
endfunction()

insert_before(ggml-cpu.c "struct ggml_cplan  * cplan;" "void * kcpp_run;\n    ")
insert_before(ggml-cpu.c "#ifdef GGML_USE_OPENMP\n    if (n_threads > 1) {" [[
    threadpool->kcpp_run = NULL;
    if (kcpp_cpu_installed && kcpp_cpu_installed->begin(cgraph, n_threads, &threadpool->kcpp_run) != GGML_STATUS_SUCCESS) {
        if (disposable_threadpool) ggml_threadpool_free(threadpool);
        return GGML_STATUS_ALLOC_FAILED;
    }
]])
insert_before(ggml-cpu.c "    for (int node_n = 0; node_n < cgraph->n_nodes && " [[
    if (tp->kcpp_run) {
        const struct kcpp_cpu_thread thread = {params.ith, params.nth, cplan, &params, ggml_compute_forward};
        const enum ggml_status status = kcpp_cpu_installed->compute(tp->kcpp_run, &thread);
        if (params.ith == 0) tp->ec = status;
    } else
]])
insert_before(ggml-cpu.cpp "    if (strcmp(name, \"ggml_backend_set_n_threads\") == 0) {" [[
    if (strcmp(name, "kcpp_cpu_install") == 0) return (void *)kcpp_cpu_install;
]])

if(misfit)
    # A message would be below the level that build.py shows.
    execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "Building without kcpp's CPU kernels: ${misfit}.")
    return()
endif()

foreach(file IN LISTS cpu_files)
    # After the file's own includes, which must come first to choose the system's features.
    string(REPLACE "#include \"traits.h\"" "#include \"traits.h\"\n#include \"cpu_hook/hook.h\"" text "${text_${file}}")
    file(WRITE "${cpu_patched}/${file}.new" "${text}")
    file(COPY_FILE "${cpu_patched}/${file}.new" "${cpu_patched}/${file}" ONLY_IF_DIFFERENT)
endforeach()

foreach(module IN LISTS GGML_AVAILABLE_BACKENDS)
    if(module MATCHES "^ggml-cpu")
        get_target_property(sources ${module} SOURCES)
        list(TRANSFORM sources REPLACE "^.*ggml-cpu/(ggml-cpu\\.(c|cpp))$" "${cpu_patched}/\\1")
        set_property(TARGET ${module} PROPERTY SOURCES ${sources} "${CMAKE_CURRENT_LIST_DIR}/hook.cpp")
        target_include_directories(${module} PRIVATE "${PROJECT_SOURCE_DIR}")
    endif()
endforeach()
