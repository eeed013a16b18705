# Adds budget.cpp to llama-common, and the lines that call it to copies of two files, as cpu_hook/patch.cmake does.
# In a checkout that they do not fit, nothing bounds a chat template.
target_sources(llama-common PRIVATE "${CMAKE_CURRENT_LIST_DIR}/budget.cpp")
set(jinja_source "${LLAMA_CPP_SOURCE}/common/jinja")
set(jinja_patched "${CMAKE_BINARY_DIR}/patched/jinja")
set(jinja_files runtime.cpp value.cpp)
set(misfit "")

foreach(file IN LISTS jinja_files)
    file(READ "${jinja_source}/${file}" text_${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${jinja_source}/${file}")
endforeach()

insert_before(runtime.cpp "return execute_impl(ctx);" "kcpp::TemplateBudget::step();\n        ")
insert_before(runtime.cpp "if (repeat <= 0) {" "kcpp::TemplateBudget::repeat(double(repeat));\n        ")
insert_before(value.cpp "if (step > 0) {\n                for (int64_t i = start; i < stop; i += step) {"
              "kcpp::TemplateBudget::repeat((double(stop) - double(start)) / double(step));\n            ")

if(misfit)
    execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "Building without a limit on chat templates: ${misfit}.")
    return()
endif()

foreach(file IN LISTS jinja_files)
    # Their folder cannot go on the include path, since it has a string.h.
    string(REGEX REPLACE "#include \"(lexer|runtime|utils|value)\\.h\"" "#include \"jinja/\\1.h\"" text "${text_${file}}")
    file(WRITE "${jinja_patched}/${file}.new" "#include \"${CMAKE_CURRENT_LIST_DIR}/budget.h\"\n${text}")
    file(COPY_FILE "${jinja_patched}/${file}.new" "${jinja_patched}/${file}" ONLY_IF_DIFFERENT)
endforeach()

get_target_property(sources llama-common SOURCES)
list(TRANSFORM sources REPLACE "^jinja/((runtime|value)\\.cpp)$" "${jinja_patched}/\\1")
set_property(TARGET llama-common PROPERTY SOURCES ${sources})
