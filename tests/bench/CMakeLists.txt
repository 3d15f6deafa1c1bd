# The programs behind tools/bench. They are built with the tests, and CTest does not run them.
add_executable(bench_driver driver.cpp ring_to_file.cpp server_recording.cpp)
target_link_libraries(bench_driver PRIVATE test_support)
set_target_properties(bench_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

memprof_workload(bench_chase chase.cpp)
