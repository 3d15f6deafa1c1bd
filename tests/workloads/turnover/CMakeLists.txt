memprof_workload(turnover turnover.cpp)

# Two libraries of one shape, so that each is loaded where the other was.
foreach(name a b)
  set(plugin workload_turnover_${name})
  add_library(${plugin} MODULE plugin.c)
  set_target_properties(${plugin} PROPERTIES UNITY_BUILD OFF
    OUTPUT_NAME turnover_${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${workload_dir})
  target_compile_options(${plugin} PRIVATE -O2 -g -DTABLE=table_${name} -DSITE=site_${name})
  add_dependencies(workload_turnover ${plugin})
endforeach()
