# With KCPP_UNITY, the files of a group are compiled as one, so that their headers are read only once. Their file-local
# names must therefore differ. A file in no group is compiled alone. scripts/tidy.py uses the same groups.
option(KCPP_UNITY "Compile the files of each folder as one" OFF)

function(compile_together target group)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${KCPP_UNITY} UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

function(compile_by_folder target)
    foreach(source IN LISTS ARGN)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME name)
        compile_together(${target} ${name} "${source}")
    endforeach()
endfunction()

if(KCPP_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC takes each included source file for a header that others include too.
    add_compile_options(-Wno-subobject-linkage)
endif()
