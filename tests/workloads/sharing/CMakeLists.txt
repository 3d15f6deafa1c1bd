# Each program is built twice: as it stands, and as its fixed twin.
foreach(name counters atomics slots blocks reader lock_neighbour queue processes
             shared_atomic shared_lock read_beside_atomic read_beside_lock)
  memprof_workload(sharing_${name} ${name}.cpp)
  memprof_workload(sharing_${name}_fixed ${name}.cpp)
  target_compile_definitions(workload_sharing_${name}_fixed PRIVATE FIXED)
endforeach()
foreach(name read_only hand_over reuse private_copies)
  memprof_workload(sharing_${name} ${name}.cpp)
endforeach()
