# Gives memprof::memprof, the library that reads recordings, and memprof::annotate, a header alone.
include(${CMAKE_CURRENT_LIST_DIR}/memprof-targets.cmake)
