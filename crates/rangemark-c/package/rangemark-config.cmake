# The targets of find_package(rangemark):
#
#   rangemark::rangemark  the shared library, with the C and C++ headers
#   rangemark::static     the static library, likewise
#   rangemark::disabled   the headers alone, with RANGEMARK_DISABLE defined
#   rangemark::fortran    the Fortran module and the shared library, if Fortran is enabled
#
# Under FetchContent, _rangemark_scope is GLOBAL, so that the parent project sees them.

get_filename_component(_rangemark_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rangemark_prefix "${_rangemark_prefix}/../../.." ABSOLUTE)

if(NOT TARGET rangemark::rangemark)
  add_library(rangemark::rangemark SHARED IMPORTED ${_rangemark_scope})
  set_target_properties(rangemark::rangemark PROPERTIES
    IMPORTED_LOCATION "${_rangemark_prefix}/lib/librangemark.so.@VERSION@"
    IMPORTED_SONAME "librangemark.so.0")

  add_library(rangemark::static STATIC IMPORTED ${_rangemark_scope})
  set_target_properties(rangemark::static PROPERTIES
    IMPORTED_LOCATION "${_rangemark_prefix}/lib/librangemark.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")

  add_library(rangemark::disabled INTERFACE IMPORTED ${_rangemark_scope})
  set_target_properties(rangemark::disabled PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS RANGEMARK_DISABLE)

  set_target_properties(rangemark::rangemark rangemark::static rangemark::disabled PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_rangemark_prefix}/include")
endif()

# A module file suits only the compiler that wrote it, so the project builds its own.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET rangemark::fortran)
  add_library(rangemark_fortran STATIC EXCLUDE_FROM_ALL "${_rangemark_prefix}/include/rangemark.f90")
  set_target_properties(rangemark_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/rangemark_fortran"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(rangemark_fortran PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/rangemark_fortran")
  target_link_libraries(rangemark_fortran PUBLIC rangemark::rangemark)
  add_library(rangemark::fortran ALIAS rangemark_fortran)
endif()

unset(_rangemark_prefix)
