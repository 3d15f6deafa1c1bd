memprof_workload(waiting_loops main.cpp tuning.cpp held_out.cpp)
