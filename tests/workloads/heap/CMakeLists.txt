set(cases budget_cases.cpp cases.cpp lifecycle_cases.cpp)
memprof_workload(heap_cases ${cases})
# They speak of the addresses of freed blocks.
target_compile_options(workload_heap_cases PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-use-after-free>)
memprof_workload(heap_containers containers.cpp)
target_compile_options(workload_heap_containers PRIVATE -O0)
memprof_workload(heap_churn churn.cpp)
memprof_workload(heap_pairs pairs.cpp)
memprof_workload(heap_two_lists two_lists.c)
memprof_workload(heap_many_stacks many_stacks.c)
target_link_options(workload_heap_many_stacks PRIVATE -Wl,--strip-debug)
memprof_workload(heap_many_stacks_header many_stacks.c)
target_compile_definitions(workload_heap_many_stacks_header PRIVATE FROM_HEADER xmalloc=pool_take)
memprof_workload(heap_own_malloc own_malloc.c)
memprof_workload(heap_layout layout.c)
memprof_workload(heap_static layout.c)
target_link_options(workload_heap_static PRIVATE -static)

# annotate.h in C without position-independent code, and in C++.
memprof_workload(heap_annotate_c annotate.c)
set_target_properties(workload_heap_annotate_c PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_link_options(workload_heap_annotate_c PRIVATE -no-pie)
configure_file(annotate.c annotate_copy.cpp COPYONLY)
memprof_workload(heap_annotate_cpp ${CMAKE_CURRENT_BINARY_DIR}/annotate_copy.cpp)

# Two libraries whose code is at the same offsets, with frames of different sizes.
foreach(frame_bytes 200 1000)
  set(plugin workload_heap_plugin_${frame_bytes})
  add_library(${plugin} MODULE plugin.c)
  set_target_properties(${plugin} PROPERTIES
    OUTPUT_NAME heap_plugin_${frame_bytes} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${workload_dir})
  target_compile_options(${plugin} PRIVATE -O2 -g -DFRAME_BYTES=${frame_bytes})
  add_dependencies(workload_heap_cases ${plugin})
endforeach()
