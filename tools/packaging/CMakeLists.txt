# What `cmake --install` and `cpack` deliver. The agent installs itself.
include(CMakePackageConfigHelpers)

# The program writes its own manual page and completions, so they cannot drift from it.
function(install_printed name destination)
  add_custom_command(OUTPUT ${name} COMMAND memprof ${ARGN} > ${name} DEPENDS memprof)
  target_sources(memprof_printed PRIVATE ${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination})
endfunction()

add_custom_target(memprof_printed ALL)
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_printed(memprof.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
  install_printed(memprof.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions complete bash)
  install_printed(_memprof ${CMAKE_INSTALL_DATADIR}/zsh/site-functions complete zsh)
  # Under /usr, Debian's zsh looks here instead.
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_memprof
    DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

install(TARGETS memprof)
add_library(memprof_annotate INTERFACE)
set_target_properties(memprof_annotate PROPERTIES EXPORT_NAME annotate)
install(TARGETS memprof_api memprof_annotate EXPORT memprof
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/memprof TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/memprof)
write_basic_package_version_file(memprof-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT memprof NAMESPACE memprof:: FILE memprof-targets.cmake DESTINATION ${package_dir})
install(FILES memprof-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/memprof-config-version.cmake
  DESTINATION ${package_dir})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(FILES THIRD-PARTY-NOTICES TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The memprof contributors")
set(CPACK_PACKAGE_DESCRIPTION "\
memprof is a memory access profiler in the manner of perf mem. It names
the objects and fields that cost a program time, finds false sharing and
gates regressions in CI, with or without a hardware PMU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
