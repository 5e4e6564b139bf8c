# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(sort LANGUAGES CXX)

find_package(rangemark 0.1 REQUIRED)

add_executable(sort sort.cpp)
target_compile_features(sort PRIVATE cxx_std_14)
target_link_libraries(sort PRIVATE rangemark::rangemark)
