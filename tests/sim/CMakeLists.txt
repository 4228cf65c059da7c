file(GLOB bug_sources CONFIGURE_DEPENDS bugs/*.c)
add_library(sim_bugs OBJECT ${bug_sources})
target_include_directories(sim_bugs PUBLIC
  bugs "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/modules/sim")

gort_add_tests(sim SOURCES calls.c crash.c libc.c network.c search.c shrink.c time.c verdicts.c
  LIBRARIES sim_bugs gort::sim OPTIONS procs=1 NO_RUNTIME)

if(CMAKE_CXX_COMPILER)
  gort_add_tests(sim_cxx SOURCES cxx.cpp LIBRARIES gort::sim OPTIONS procs=1 NO_RUNTIME)
  target_compile_options(sim_cxx_test PRIVATE -O0 -U_FORTIFY_SOURCE) # so that wrappers have frames
endif()

if(GORT_HAVE_LIBBACKTRACE)
  set_property(SOURCE verdicts.c cxx.cpp PROPERTY COMPILE_DEFINITIONS HAS_SOURCE_LINES)
endif()

# Builds sources of an example into <suite>_test, with `main` renamed to <name>_main.
function(gort_simulate_example suite name)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/examples/${name}/")
  set(objects ${suite}_${name}_objects)
  add_library(${objects} OBJECT ${ARGN})
  set_target_properties(${objects} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(${objects} PRIVATE main=${name}_main)
  target_include_directories(${objects} PRIVATE "${PROJECT_SOURCE_DIR}/examples/common"
    $<TARGET_PROPERTY:${suite}_test,INCLUDE_DIRECTORIES>)
  target_sources(${suite}_test PRIVATE $<TARGET_OBJECTS:${objects}>)
endfunction()

gort_add_tests(sim_examples SOURCES examples.c LIBRARIES gort::sim OPTIONS procs=1 NO_RUNTIME)
gort_simulate_example(sim_examples hedged hedged.c)
gort_simulate_example(sim_examples httpd httpd.c http.c ../common/server.c)
gort_simulate_example(sim_examples kv kv.c pubsub.c resp.c store.c)

if(TARGET gort::tls)
  gort_add_tests(sim_proxy SOURCES proxy.c LIBRARIES gort::sim gort::tls OPTIONS procs=1 NO_RUNTIME)
  gort_simulate_example(sim_proxy proxy proxy.c ../common/server.c)
endif()

# The rest is about the library as it is usually installed.
if(NOT GORT_TESTS_NATIVE OR NOT GORT_SHARED OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  return()
endif()
set(cases address_sanitizer thread_sanitizer link_order compiler_flags shared_library)
find_program(GDB_PROGRAM gdb)
if(GDB_PROGRAM)
  list(APPEND cases debugger)
else()
  gort_missing(gdb "the test sim.debugger")
endif()
foreach(case IN LISTS cases)
  add_test(NAME sim.${case} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tools.sh" ${case}
    "${CMAKE_C_COMPILER}" $<TARGET_FILE:gort-sim> $<TARGET_FILE:gort>)
  set_tests_properties(sim.${case} PROPERTIES TIMEOUT 120 LABELS install)
endforeach()

add_test(NAME sim.replaced COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/replaced.sh" "${CMAKE_C_COMPILER}"
  "${CMAKE_COMMAND}" "${CMAKE_NM}")
set_tests_properties(sim.replaced PROPERTIES LABELS install)
