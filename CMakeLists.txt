# For FetchContent and add_subdirectory: builds rangemark with cargo as the project is configured, and
# defines the targets of find_package(rangemark).
cmake_minimum_required(VERSION 3.16)
project(rangemark LANGUAGES NONE)

option(RANGEMARK_DEBUG "Build rangemark itself without optimisation" OFF)
find_program(RANGEMARK_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT RANGEMARK_CARGO)
  message(FATAL_ERROR "Building rangemark takes Rust's cargo, from https://rustup.rs")
endif()

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/prefix")
set(command "${RANGEMARK_CARGO}" xtask install --prefix "${prefix}")
if(RANGEMARK_DEBUG)
  list(APPEND command --debug)
endif()
if(NOT DEFINED ENV{CARGO_TARGET_DIR})
  list(PREPEND command "${CMAKE_COMMAND}" -E env "CARGO_TARGET_DIR=${CMAKE_CURRENT_BINARY_DIR}/target")
endif()
execute_process(COMMAND ${command} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "cargo could not build rangemark; its messages are above")
endif()

set(_rangemark_scope GLOBAL)
include("${prefix}/lib/cmake/rangemark/rangemark-config.cmake")
