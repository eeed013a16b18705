# For a wheel: builds the browser app, and puts embd_res inside the package. In a checkout the Makefile does the first.
set(app "${PROJECT_SOURCE_DIR}/kcpp_ui")
find_program(npm NAMES npm.cmd npm NO_CACHE)
if(NOT npm)
    message(FATAL_ERROR "kcpp needs Node.js 20.19 or later, with npm, to build its browser app. See nodejs.org/en/download")
endif()

if("${app}/package-lock.json" IS_NEWER_THAN "${app}/node_modules/.package-lock.json")
    execute_process(COMMAND "${npm}" ci --no-audit --no-fund --loglevel=error WORKING_DIRECTORY "${app}"
                    COMMAND_ERROR_IS_FATAL ANY)
endif()
execute_process(COMMAND "${npm}" run --silent build WORKING_DIRECTORY "${app}" COMMAND_ERROR_IS_FATAL ANY)

install(DIRECTORY "${PROJECT_SOURCE_DIR}/embd_res" DESTINATION kcpp)
