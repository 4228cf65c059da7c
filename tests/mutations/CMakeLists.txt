# Making every mutation takes minutes, so the suite only checks that the list is up to date.
find_package(Python3 3.10 COMPONENTS Interpreter QUIET)
if(NOT Python3_FOUND)
  gort_missing("Python 3.10" "tests/mutations")
  return()
endif()
add_test(NAME mutations.each_still_applies
  COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/mutate.py" --check)
