# The library that `record` preloads. It runs inside other programs, so it has no sanitizers, is
# always optimised, and is linked as C, without libstdc++.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB arch CONFIGURE_DEPENDS ../arch/*/host.cpp ../arch/*/decoder.cpp ../arch/*/run_ahead/*.cpp)

set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
add_library(memprof_agent MODULE ${sources} ${arch})
# Zydis is loaded privately, and only when it is needed.
target_compile_definitions(memprof_agent PRIVATE
  MEMPROF_DECODER_LIBRARY="$<TARGET_SONAME_FILE_NAME:Zydis::Zydis>")
target_include_directories(memprof_agent SYSTEM PRIVATE
  $<TARGET_PROPERTY:Zydis::Zydis,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(memprof_agent PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(memprof_agent PRIVATE memprof_warnings)
target_compile_options(memprof_agent PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics
  -fno-plt -fno-tree-slp-vectorize -fno-builtin-malloc -fno-sanitize=all -U_GLIBCXX_ASSERTIONS -U_FILE_OFFSET_BITS
  -U_FORTIFY_SOURCE -fno-stack-protector -fasynchronous-unwind-tables -ffunction-sections)
# Binding at load time keeps the loader out of signal handlers. The agent edits its own symbols
# (core/symbols.h): they lie apart from its code, and the old hash table gives their number.
set_target_properties(memprof_agent PROPERTIES
  LINK_OPTIONS "LINKER:-z,now,-z,defs,-z,nodelete,--as-needed,--gc-sections;LINKER:-z,separate-code,--hash-style=both"
  OUTPUT_NAME memprof-agent LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS memprof_agent LIBRARY DESTINATION ${agent_install_dir})
