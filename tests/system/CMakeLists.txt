# gort under a real service manager's rules, and on a real older kernel (see vm.py).
if(NOT GORT_TESTS_NATIVE OR NOT GORT_TESTS_DYNAMIC OR NOT GORT_SHARED)
  return()
endif()

gort_add_tests(settings SOURCES settings.c)

find_package(Python3 3.10 COMPONENTS Interpreter)
find_program(GORT_PROGRAM_systemd_analyze systemd-analyze)
find_program(GORT_PROGRAM_strace strace)
if(NOT Python3_FOUND OR NOT GORT_PROGRAM_systemd_analyze OR NOT GORT_PROGRAM_strace)
  gort_missing("Python 3.10, systemd and strace" "the tests of systemd's filter")
  return()
endif()

set(calls "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/calls.py")
add_test(NAME system_service.allows_every_call_in_the_source
  COMMAND ${calls} written "${PROJECT_SOURCE_DIR}" $<TARGET_FILE:gort>)
add_test(NAME system_service.allows_every_call_of_a_mixed_run
  COMMAND ${calls} made $<TARGET_FILE:soak_test> --seconds 2 --seed 1)
set_tests_properties(system_service.allows_every_call_of_a_mixed_run PROPERTIES
  TIMEOUT 120 ENVIRONMENT "GORT_MAXPROCS=2;GORT_DEBUG=slice=1ms")
