# The same cases run on libc's threads, which shows that they ask only for what POSIX gives.
set(conformance c11.c locks.c signals.c threads.c waits.c)
gort_add_tests(pthread_libc SOURCES ${conformance} LIBRARIES m OPTIONS procs=1 native NO_RUNTIME)
gort_add_tests(pthread SOURCES ${conformance} goroutines.c LIBRARIES gort::pthread m)
target_compile_definitions(pthread_test PRIVATE GORT_PTHREAD_EARLY_MASK)
set_target_properties(pthread_libc_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(TARGET gort::sim)
  gort_add_tests(pthread_sim SOURCES sim.c LIBRARIES gort::sim gort::pthread OPTIONS procs=1 NO_RUNTIME)
endif()

# What the headers do depends on the compiler and not on this build, so one build checks them.
if(NOT GORT_TESTS_NATIVE OR NOT GORT_SHARED OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  return()
endif()
foreach(compiler gcc clang)
  find_program(GORT_PROGRAM_${compiler} ${compiler})
  if(NOT GORT_PROGRAM_${compiler})
    gort_missing(${compiler} "the tests of gort-pthread's headers with it")
    continue()
  endif()
  foreach(case refusals_say_why any_dialect_is_mapped every_call_is_decided)
    add_test(NAME pthread.${case}.${compiler} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/headers.sh" ${case}
      "${GORT_PROGRAM_${compiler}}" $<TARGET_FILE:gort-pthread>)
    set_tests_properties(pthread.${case}.${compiler} PROPERTIES TIMEOUT 120 LABELS install)
  endforeach()
endforeach()
