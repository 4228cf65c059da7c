# What the profiles hold is checked with pprof itself, in tests/tools.

gort_add_tests(profile SOURCES profile.c LIBRARIES ${CMAKE_DL_LIBS} OPTIONS procs=2)

gort_add_tests(stats SOURCES stats.c)

gort_add_tests(walk SOURCES walk.c NO_RUNTIME LIBRARIES gort::static OPTIONS procs=1)
target_include_directories(walk_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(walk_test PRIVATE -mbranch-protection=standard)
endif()
