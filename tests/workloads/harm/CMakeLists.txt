foreach(name restricted stacks launcher host)
  memprof_workload(harm_${name} ${name}.c)
  target_compile_definitions(workload_harm_${name} PRIVATE _GNU_SOURCE)
  # Lazy binding would need more stack than some of them have.
  target_link_options(workload_harm_${name} PRIVATE LINKER:-z,now)
endforeach()
target_link_options(workload_harm_host PRIVATE LINKER:--enable-new-dtags,-rpath,${workload_dir})

function(harm_plugin name source)
  add_library(workload_${name} MODULE ${source})
  set_target_properties(workload_${name} PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${workload_dir} UNITY_BUILD OFF)
  target_compile_options(workload_${name} PRIVATE -O2 -g ${ARGN})
  add_dependencies(workload_harm_host workload_${name})
endfunction()
harm_plugin(harm_first plugin.c -DRUN=run_first)
harm_plugin(harm_later plugin.c -DRUN=run_later)
harm_plugin(harm_operators operators.cpp)
harm_plugin(harm_allocator operators.cpp -DWITH_MALLOC)
