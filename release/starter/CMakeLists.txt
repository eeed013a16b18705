# The front of the single file. release/binary.py builds it as a project of its own.
cmake_minimum_required(VERSION 3.25)
project(kcpp_starter CXX)

find_package(Threads REQUIRED)
add_executable(starter archive.cpp main.cpp posix.cpp windows.cpp)
target_compile_features(starter PRIVATE cxx_std_17)
target_include_directories(starter SYSTEM PRIVATE "${KCPP_LLAMA_PREFIX}/include/llama.cpp")
target_link_libraries(starter PRIVATE Threads::Threads)

# It runs before any library is unpacked.
if(MSVC)
    set_target_properties(starter PROPERTIES MSVC_RUNTIME_LIBRARY MultiThreaded)
elseif(MINGW)
    target_link_options(starter PRIVATE -static -s)
elseif(NOT APPLE)
    target_link_options(starter PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections -s)
endif()
