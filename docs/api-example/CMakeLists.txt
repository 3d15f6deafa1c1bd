cmake_minimum_required(VERSION 3.16)
project(hot_pages CXX)

find_package(memprof 0.1 REQUIRED)
add_executable(hot_pages hot_pages.cpp)
target_link_libraries(hot_pages PRIVATE memprof::memprof)
