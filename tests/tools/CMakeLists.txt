# Each test is a Python function that points a tool at one of the programs here.

find_package(Python3 3.10 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  gort_missing("Python 3.10" "tests/tools")
  return()
endif()

# Registers each function of test_SCRIPT.py as SUITE.CASE. A name that ends in _heavy is labelled.
function(add_script_tests suite script)
  set(file "${CMAKE_CURRENT_SOURCE_DIR}/test_${script}.py")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(STRINGS "${file}" cases REGEX "^def test_")
  list(TRANSFORM cases REPLACE "^def test_([a-z0-9_]+).*" "\\1")
  foreach(case IN LISTS cases)
    string(REGEX MATCH "heavy$" label "${case}")
    add_test(NAME ${suite}.${case} COMMAND "${Python3_EXECUTABLE}" -B "${file}" ${case} ${ARGN})
    set_tests_properties(${suite}.${case} PROPERTIES
      TIMEOUT 120 LABELS "${label}" SKIP_RETURN_CODE 77 ENVIRONMENT "${readers}")
  endforeach()
endfunction()

function(add_scenario_program name)
  add_executable(tools_${name} ${name}.c scenario.c)
  target_link_libraries(tools_${name} PRIVATE gort_test_harness gort::gort)
endfunction()

add_scenario_program(traced)
add_script_tests(trace trace ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tools_traced>)

# Debian keeps each version of Go in a folder of its own.
file(GLOB go_folders /usr/lib/go-*/bin)
find_program(GORT_PROGRAM_go NAMES $ENV{GO} go PATHS ${go_folders})
find_program(GORT_PROGRAM_promtool promtool)
set(readers "GO=${GORT_PROGRAM_go}" "PROMTOOL=${GORT_PROGRAM_promtool}")

# The rest is about the library as it is usually installed.
if(NOT GORT_TESTS_NATIVE OR NOT GORT_SHARED OR GORT_CHECKS OR CMAKE_INTERPROCEDURAL_OPTIMIZATION
   OR CMAKE_BUILD_TYPE MATCHES "Release|MinSizeRel")
  return()
endif()

add_scenario_program(debugged)
target_compile_options(tools_debugged PRIVATE -O0 -g)
add_scenario_program(sanitized)

if(GORT_PROGRAM_go)
  add_scenario_program(profiled)
  add_script_tests(pprof pprof $<TARGET_FILE:tools_profiled>)
else()
  gort_missing(go "the tests of profiles")
endif()

find_program(GORT_PROGRAM_curl curl)
find_program(GORT_PROGRAM_wrk wrk)
if(TARGET gort::inspect AND GORT_PROGRAM_go AND GORT_PROGRAM_promtool AND GORT_PROGRAM_curl
   AND GORT_PROGRAM_wrk)
  add_executable(tools_inspected inspected.c)
  target_link_libraries(tools_inspected PRIVATE gort_test_harness gort::gort gort::inspect)
  add_script_tests(inspected inspect $<TARGET_FILE:tools_inspected>
    $<TARGET_FILE:example-faulty-httpd>)
else()
  gort_missing("gort-inspect, go, promtool, curl and wrk" "the tests of the pages of gort-inspect")
endif()

foreach(tool gdb perf valgrind)
  find_program(GORT_PROGRAM_${tool} ${tool})
  if(NOT GORT_PROGRAM_${tool})
    gort_missing(${tool} "the tests of ${tool}")
  elseif(tool STREQUAL valgrind)
    add_script_tests(${tool} ${tool} $<TARGET_FILE:tools_sanitized>)
  else()
    add_script_tests(${tool} ${tool} $<TARGET_FILE:tools_debugged>)
  endif()
endforeach()

# A program's compiler need not be the one that built the library.
foreach(compiler gcc clang)
  find_program(GORT_PROGRAM_${compiler} ${compiler})
  foreach(sanitizer thread address)
    set(name ${compiler}_${sanitizer})
    set(command "${GORT_PROGRAM_${compiler}}" -fsanitize=${sanitizer} -O1 -g -D_GNU_SOURCE -pthread)
    file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/empty.c" "int main(void) { return 0; }\n")
    execute_process(COMMAND ${command} empty.c -o empty RESULT_VARIABLE failed ERROR_QUIET
      WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    if(failed)
      gort_missing("${compiler} -fsanitize=${sanitizer}" "the tests ${name}")
      continue()
    endif()
    set(sources "${CMAKE_CURRENT_SOURCE_DIR}/sanitized.c" "${CMAKE_CURRENT_SOURCE_DIR}/scenario.c")
    add_custom_command(OUTPUT ${name}
      COMMAND ${command} "-I${PROJECT_SOURCE_DIR}/include" "-I${PROJECT_SOURCE_DIR}/tests/harness"
        ${sources} $<TARGET_FILE:gort_test_harness> $<TARGET_FILE:gort>
        -Wl,-rpath,$<TARGET_FILE_DIR:gort> -o ${name}
      DEPENDS ${sources} scenario.h gort gort_test_harness VERBATIM)
    add_custom_target(tools_${name} ALL DEPENDS ${name})
    add_script_tests(${name} ${sanitizer} "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  endforeach()
endforeach()
