# gort-sim is a second build of the whole core, with some of its functions replaced. seams.h says
# which, and calls.cmake puts a step in front of every function of gort.h.

include(calls.cmake)

add_library(gort_sim_core OBJECT EXCLUDE_FROM_ALL ${gort_sources})
gort_compile_as_library(gort_sim_core)
set_target_properties(gort_sim_core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(gort_sim_core PRIVATE
  GORT_SIM_CORE $<TARGET_PROPERTY:gort_objects,COMPILE_DEFINITIONS>)
# panic.c must do without fortification, and seams.h includes libc before that file can say so.
target_compile_options(gort_sim_core PRIVATE
  -U_FORTIFY_SOURCE "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/seams.h\"")

gort_add_module(sim REPLACES_CORE DESCRIPTION "Deterministic simulation of programs that use gort"
  SOURCES calls.c clock.c controls.c hosts.c kernel.c keys.c network.c replaced.c report.c run.c search.c
    signals.c sim.c sockets.c steps.c strategy.c tasks.c trace.c watchdog.c
    $<TARGET_OBJECTS:gort_sim_core> ${GORT_PRIVATE_OBJECTS}
  HEADERS gort-sim.h)

foreach(target gort_sim_core gort-sim)
  target_include_directories(${target} PRIVATE
    "${CMAKE_CURRENT_BINARY_DIR}" $<TARGET_PROPERTY:gort_objects,INCLUDE_DIRECTORIES>)
  # Inlining across files would blur the line between a call and its caller.
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endforeach()
