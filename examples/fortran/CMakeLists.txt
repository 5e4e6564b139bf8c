# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(transposes LANGUAGES Fortran)

find_package(rangemark 0.1 REQUIRED)

add_executable(transposes transposes.f90)
target_link_libraries(transposes PRIVATE rangemark::fortran)
