file(GLOB bug_sources CONFIGURE_DEPENDS bugs/*.c)
add_library(sim_bugs OBJECT ${bug_sources})
target_include_directories(sim_bugs PUBLIC
  bugs "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/modules/sim")

gort_add_tests(sim SOURCES calls.c network.c search.c time.c verdicts.c
  LIBRARIES sim_bugs gort::sim OPTIONS procs=1 NO_RUNTIME)

if(GORT_HAVE_LIBBACKTRACE)
  target_compile_definitions(sim_test PRIVATE HAS_SOURCE_LINES)
endif()

# Every function of gort.h is in the library, and each is a step.
add_test(NAME sim.exports COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/exports.sh" "${CMAKE_NM}"
  "${PROJECT_SOURCE_DIR}/include/gort.h" $<TARGET_FILE:gort-sim>)
