# What the profiles hold is checked with pprof itself, in tests/tools.

gort_add_tests(profile SOURCES profile.c LIBRARIES ${CMAKE_DL_LIBS} OPTIONS procs=2)

if(GORT_TESTS_DYNAMIC)
  add_library(profile_constructor MODULE constructor.c)
  target_compile_options(profile_constructor PRIVATE -g0)
  gort_add_tests(profile_loading SOURCES loading.c LIBRARIES ${CMAKE_DL_LIBS} OPTIONS native procs=2)
  set_target_properties(profile_loading_test PROPERTIES ENABLE_EXPORTS ON)
  target_compile_definitions(profile_loading_test PRIVATE
    "LIBRARY_PATH=\"$<TARGET_FILE:profile_constructor>\"")
  add_dependencies(profile_loading_test profile_constructor)
endif()

gort_add_tests(stats SOURCES stats.c)

gort_add_tests(walk SOURCES walk.c NO_RUNTIME LIBRARIES gort::static OPTIONS procs=1)
target_include_directories(walk_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(walk_test PRIVATE -mbranch-protection=standard)
endif()
