# Litmus tests of the memory orders that the lock-free protocols rely on.

find_program(GORT_PROGRAM_herd7 herd7)
if(NOT GORT_PROGRAM_herd7)
  # Never required, since no stable distribution has it. CI fails by itself if it cannot fetch it.
  message(STATUS "gort: leaving out tests/litmus, which needs herd7: see tests/litmus/fetch-herd.sh")
  return()
endif()

file(GLOB tests CONFIGURE_DEPENDS *.litmus)
foreach(test IN LISTS tests)
  cmake_path(GET test STEM name)
  add_test(NAME litmus.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check.sh" "${test}")
  set_tests_properties(litmus.${name} PROPERTIES
    TIMEOUT 60 LABELS models ENVIRONMENT "HERD7=${GORT_PROGRAM_herd7}")
endforeach()
