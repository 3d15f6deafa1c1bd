find_package(GTest REQUIRED)
include(GoogleTest)

# Programs for the tests to profile. A source file in workloads/ is one program; a subfolder with a
# CMakeLists.txt holds those that need more than that.
set(workload_dir ${PROJECT_BINARY_DIR}/workloads)
add_custom_target(workloads)

function(memprof_workload name)
  add_executable(workload_${name} ${ARGN})
  set_target_properties(workload_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${workload_dir} UNITY_BUILD OFF)
  target_compile_options(workload_${name} PRIVATE -O2 -g)
  target_include_directories(workload_${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(workload_${name} PRIVATE memprof_warnings Threads::Threads)
  add_dependencies(workloads workload_${name})
endfunction()

file(GLOB programs CONFIGURE_DEPENDS workloads/*.c workloads/*.cpp)
foreach(program ${programs})
  cmake_path(GET program STEM name)
  memprof_workload(${name} ${program})
endforeach()
file(GLOB folders CONFIGURE_DEPENDS workloads/*/CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC memprof_record memprof_render GTest::gmock)
target_compile_definitions(test_support PRIVATE
  MEMPROF_BUILD_DIR="${PROJECT_BINARY_DIR}" MEMPROF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Each folder with *_test.cpp files is one test program, test_<folder>.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
set(MEMPROF_SUITES ".*" CACHE STRING "A regular expression for the test folders to build and run")
foreach(suite ${suites})
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(test_${suite} ${sources})
  target_link_libraries(test_${suite} PRIVATE test_support GTest::gmock_main)
  # Test bodies gain nothing from optimisation, and take three times as long to compile with it.
  target_compile_options(test_${suite} PRIVATE -O0 -g1)
  if(NOT suite MATCHES "^(${MEMPROF_SUITES})$")
    set_target_properties(test_${suite} PROPERTIES EXCLUDE_FROM_ALL ON)
    continue()
  endif()
  gtest_discover_tests(test_${suite} TEST_PREFIX ${suite}. DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 300 ENVIRONMENT DEBUGINFOD_URLS=)
endforeach()
target_compile_options(test_support PRIVATE -Og -g1)
# The agent is a module, which nothing can link. The test brings a stopwatch of its own.
foreach(part probe/safe_pages probe/timed_memory probe/tracer ticks/system)
  target_sources(test_probe PRIVATE ${PROJECT_SOURCE_DIR}/src/agent/${part}.cpp)
endforeach()

# Tools that are built with the tests but are not tests: the fuzzers and the benchmark's generator.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
