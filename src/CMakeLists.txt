# A folder is a layer and a target. It may use only the layers that are declared above it.
# Lines without types take a third off the build, and are enough for a backtrace.
add_compile_options($<$<CONFIG:RelWithDebInfo>:-g1>)

function(memprof_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(memprof_${name} STATIC ${sources})
  target_link_libraries(memprof_${name} PUBLIC memprof_options ${ARGN})
endfunction()

memprof_layer(base fmt::fmt nlohmann_json::nlohmann_json tsl::robin_map Threads::Threads)
memprof_layer(model memprof_base)
memprof_layer(binary memprof_model PkgConfig::elfutils PkgConfig::lzma PkgConfig::zstd ZLIB::ZLIB
  ${IBERTY_LIBRARY})
memprof_layer(arch memprof_model Zydis::Zydis PkgConfig::vixl)
memprof_layer(system memprof_arch memprof_binary)
memprof_layer(perf memprof_system ${PFM_LIBRARY})
memprof_layer(formats memprof_perf PkgConfig::zstd PkgConfig::xxhash)
memprof_layer(spaces memprof_model)
memprof_layer(naming memprof_binary memprof_system memprof_spaces)
memprof_layer(record memprof_formats memprof_naming)
memprof_layer(profile memprof_naming)
memprof_layer(query memprof_profile)
memprof_layer(analysis memprof_query)
memprof_layer(gate memprof_analysis tomlplusplus::tomlplusplus)
memprof_layer(render memprof_gate ZLIB::ZLIB)
memprof_layer(terminal memprof_render PkgConfig::ncurses)

file(GLOB page_files CONFIGURE_DEPENDS render/page/web/*)
add_custom_command(OUTPUT page_template.cpp DEPENDS ${page_files} COMMENT "Embedding the HTML page"
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_template.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/render/page/web/embed.cmake)
target_sources(memprof_render PRIVATE page_template.cpp)
target_include_directories(memprof_render SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

# Shared, with the layers hidden inside it, so that its users need none of our dependencies.
set(api_exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
add_library(memprof_api SHARED api/memprof.cpp)
target_link_libraries(memprof_api PRIVATE memprof_render memprof_formats)
target_link_options(memprof_api PRIVATE LINKER:--version-script=${api_exports},--as-needed)
target_compile_features(memprof_api INTERFACE cxx_std_17)
set_target_properties(memprof_api PROPERTIES OUTPUT_NAME memprof EXPORT_NAME memprof
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${api_exports})

# An installed memprof finds its agent by this path from its own folder, so the tree can be moved.
set(agent_install_dir ${CMAKE_INSTALL_LIBDIR}/memprof)
file(RELATIVE_PATH agent_from_program
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/memprof)
set_property(SOURCE record/sources/injection.cpp
  PROPERTY COMPILE_DEFINITIONS MEMPROF_AGENT_DIR="${agent_from_program}")
add_subdirectory(agent)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(memprof ${cli_sources})
target_link_libraries(memprof PRIVATE memprof_record memprof_terminal CLI11::CLI11)
target_compile_definitions(memprof PRIVATE MEMPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(memprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(memprof memprof_agent)
