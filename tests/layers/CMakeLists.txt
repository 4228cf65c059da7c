find_program(PYTHON_PROGRAM python3)
if(NOT PYTHON_PROGRAM)
  gort_missing(python3 "the test of the layers")
elseif(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  add_test(NAME layers.nothing_goes_upward
    COMMAND "${PYTHON_PROGRAM}" "${CMAKE_CURRENT_SOURCE_DIR}/check.py" "${PROJECT_SOURCE_DIR}/src"
            "${CMAKE_NM}" $<TARGET_OBJECTS:gort_objects>
    COMMAND_EXPAND_LISTS)
endif()
