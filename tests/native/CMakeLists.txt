find_path(DOCTEST_FOLDER doctest/doctest.h HINTS "${CMAKE_CURRENT_BINARY_DIR}")
if(NOT DOCTEST_FOLDER)
    set(header "${CMAKE_CURRENT_BINARY_DIR}/doctest/doctest.h")
    file(DOWNLOAD https://raw.githubusercontent.com/doctest/doctest/v2.4.9/doctest/doctest.h "${header}.part"
         TIMEOUT 60)
    file(SHA256 "${header}.part" hash)
    if(NOT hash STREQUAL 041dced3b82ed2d6c920977fcba16e8b9e49daaa200c81ba0ccec529a4f1fd5d)
        message(FATAL_ERROR "The C++ tests need doctest, and it could not be downloaded. "
                            "Install it: apt install doctest-dev, or dnf install doctest-devel.")
    endif()
    file(RENAME "${header}.part" "${header}")
    set(DOCTEST_FOLDER "${CMAKE_CURRENT_BINARY_DIR}")
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
add_compile_definitions(KCPP_BACKEND_FOLDER="${KCPP_LLAMA_PREFIX}/lib")

file(GLOB scripted_sources CONFIGURE_DEPENDS scripted/*.cpp)
add_library(scripted_model OBJECT ${scripted_sources})
compile_by_folder(scripted_model ${scripted_sources})
target_link_libraries(scripted_model PUBLIC kcpp_engine)

# The whole adapter over the scripted model, for the server's tests.
add_library(kcpp_scripted SHARED)
target_link_libraries(kcpp_scripted PRIVATE scripted_model kcpp_engine)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.cpp)
add_executable(kcpp_tests main.cpp rig.cpp ${test_sources})
# By initial, so that a new file moves no other to another group.
foreach(initials IN ITEMS a-c d-p q-z)
    file(GLOB group "test_[${initials}]*.cpp")
    compile_together(kcpp_tests ${initials} ${group})
endforeach()
if(NOT MSVC)
    # They take longer to optimise than to run.
    target_compile_options(kcpp_tests PRIVATE -O1)
endif()
target_include_directories(kcpp_tests SYSTEM PRIVATE "${DOCTEST_FOLDER}")
target_compile_definitions(kcpp_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)
target_compile_definitions(kcpp_tests PRIVATE KCPP_FETCHED_SOURCE="${PROJECT_SOURCE_DIR}/build/llama.cpp/source")
target_link_libraries(kcpp_tests PRIVATE scripted_model kcpp_engine)

add_executable(sampler_probe sampler_probe.cpp)
target_link_libraries(sampler_probe PRIVATE scripted_model kcpp_engine)

add_executable(model_probe model_probe.cpp)
target_link_libraries(model_probe PRIVATE llama_cpp)

add_executable(media_probe media_probe.cpp)
target_link_libraries(media_probe PRIVATE llama_cpp)

file(GLOB kernel_test_sources CONFIGURE_DEPENDS kernels/*.cpp)
add_executable(kernel_tests ${kernel_test_sources})
compile_by_folder(kernel_tests ${kernel_test_sources})
target_include_directories(kernel_tests SYSTEM PRIVATE "${DOCTEST_FOLDER}")
target_compile_definitions(kernel_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)
target_link_libraries(kernel_tests PRIVATE kcpp_kernels)

if(KCPP_SANITIZERS STREQUAL thread)
    foreach(program IN ITEMS kcpp_tests kernel_tests)
        target_sources(${program} PRIVATE openmp_for_tsan.cpp)
        target_link_options(${program} PRIVATE -Wl,--no-as-needed -lgomp -Wl,--export-dynamic-symbol=GOMP_*)
    endforeach()
endif()
