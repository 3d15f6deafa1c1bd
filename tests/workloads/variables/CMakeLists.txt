memprof_workload(variables_library library.cpp)
memprof_workload(variables_roads roads.c)
