# test_fuzz replays the corpus with any compiler. tools/fuzz builds the fuzzers, with Clang.
set(fuzz_folder MEMPROF_FUZZ_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_fuzz PRIVATE ${fuzz_folder})
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer-no-link")
  return()
endif()

add_library(fuzz_targets STATIC agent_ring.cpp harness.cpp questions.cpp recordings.cpp
  spe_packets.cpp texts.cpp)
target_include_directories(fuzz_targets PUBLIC ..)
target_link_libraries(fuzz_targets PUBLIC memprof_record memprof_render)
target_compile_definitions(fuzz_targets PRIVATE ${fuzz_folder})
# Paths through the harness are not worth seeking.
target_compile_options(fuzz_targets PUBLIC -O0 -fno-sanitize=fuzzer-no-link)

foreach(target memprof_data perf_data spe_packets agent_ring expressions baselines)
  add_executable(fuzz_${target} libfuzzer/entry.cpp)
  target_compile_definitions(fuzz_${target} PRIVATE MEMPROF_FUZZ_TARGET=${target})
  target_link_libraries(fuzz_${target} PRIVATE fuzz_targets)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_memprof_data PRIVATE libfuzzer/mutate_message.cpp)
target_sources(fuzz_agent_ring PRIVATE libfuzzer/mutate_message.cpp)
