# gort-sim is a second build of the whole core, with the functions that are marked SIM_REPLACES replaced,
# and a step in front of every function of gort.h. See prelude.h and every_call.h.

add_library(gort_sim_core OBJECT EXCLUDE_FROM_ALL ${gort_sources})
set_target_properties(gort_sim_core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(gort_sim_core PRIVATE GORT_SIM_CORE)
target_compile_options(gort_sim_core PRIVATE "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/prelude.h\"")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gort_sim_objects OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(gort_sim_objects PRIVATE .)

foreach(target gort_sim_core gort_sim_objects)
  gort_compile_as_library(${target})
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:gort_objects,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:gort_objects,COMPILE_DEFINITIONS>)
  # Inlining across files would blur the line between a call and its caller.
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endforeach()

set(core $<TARGET_OBJECTS:gort_sim_core>)
set(own $<TARGET_OBJECTS:gort_sim_objects>)
add_custom_command(OUTPUT replaced.checked
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DCORE=${core}" "-DSIM=${own}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/check_replaced.cmake"
  COMMAND "${CMAKE_COMMAND}" -E touch replaced.checked
  DEPENDS check_replaced.cmake ${core} ${own} gort_sim_core gort_sim_objects VERBATIM)

# The functions of libc.c, and in a static library those of locks.c that gort's own flag lacks.
set(wrapped clock_gettime gettimeofday time timespec_get clock_nanosleep nanosleep usleep sleep
  sched_yield srand srandom srand48)
if(GORT_SHARED)
  target_compile_definitions(gort_sim_objects PRIVATE GORT_SIM_SHARED)
else()
  list(APPEND wrapped pthread_spin_lock pthread_spin_trylock pthread_spin_unlock pthread_once call_once)
endif()
list(JOIN wrapped ",--wrap=" wrap_flag)
set(wrap_flag "-Wl,--wrap=${wrap_flag}")

gort_add_module(sim REPLACES_CORE DESCRIPTION "Deterministic simulation of programs that use gort"
  SOURCES ${own} ${core} ${GORT_PRIVATE_OBJECTS} replaced.checked HEADERS gort-sim.h
  USER_LINK_OPTIONS ${wrap_flag})
target_link_options(gort-sim PRIVATE ${wrap_flag})
set_target_properties(gort-sim PROPERTIES LINKER_LANGUAGE C)
