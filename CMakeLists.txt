cmake_minimum_required(VERSION 3.22)
project(memprof VERSION 0.1.0 DESCRIPTION "Says which data a program waits for" LANGUAGES C CXX)

option(MEMPROF_TESTS "Build the tests" OFF)
option(MEMPROF_WERROR "Treat warnings as errors" OFF)
set(MEMPROF_SANITIZE "" CACHE STRING "Sanitizers for memprof itself, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(GNUInstallDirs)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost CONFIG REQUIRED)  # Only the headers of Boost.Math.
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(tsl-robin-map REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zydis REQUIRED)
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncursesw)
# Its own feature macros would clash with _GNU_SOURCE.
set_target_properties(PkgConfig::ncurses PROPERTIES INTERFACE_COMPILE_OPTIONS "")
pkg_check_modules(vixl REQUIRED IMPORTED_TARGET vixl)  # Only its disassembler.
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_library(IBERTY_LIBRARY iberty REQUIRED)  # Only its demangler for Rust.
find_library(PFM_LIBRARY pfm REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

add_library(memprof_warnings INTERFACE)
target_compile_options(memprof_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2
  -Wno-missing-field-initializers $<$<BOOL:${MEMPROF_WERROR}>:-Werror>
  # GCC 12 warns falsely inside std::string at -O2 (its bug 105329), and takes the sources of a
  # unity build for headers. On AArch64 it remarks on how older compilers passed arguments.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-psabi;-Wno-restrict;-Wno-subobject-linkage>")

# Sanitizers apply to memprof alone: the agent and the test workloads run in other processes.
add_library(memprof_options INTERFACE)
target_link_libraries(memprof_options INTERFACE memprof_warnings)
target_include_directories(memprof_options INTERFACE src include)
# Without fused multiplications, a report has the same figures on every kind of CPU.
target_compile_options(memprof_options INTERFACE -fno-semantic-interposition -ffp-contract=off)
if(MEMPROF_SANITIZE)
  target_compile_options(memprof_options INTERFACE
    -fsanitize=${MEMPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(memprof_options INTERFACE -fsanitize=${MEMPROF_SANITIZE})
endif()

add_subdirectory(src)
add_subdirectory(tools/packaging)
if(MEMPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
  target_link_libraries(test_export PRIVATE memprof_api)
  add_dependencies(test_install memprof_api memprof_printed)
endif()
