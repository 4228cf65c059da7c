# The waiting benchmark: a foreground beside a background, measured from another process.

add_library(bench-ledger STATIC ledger.c)
target_include_directories(bench-ledger PUBLIC .)
target_link_libraries(bench-ledger PUBLIC bench-cli)

add_executable(bench-observer observer.c requests.c)
target_link_libraries(bench-observer PRIVATE bench-ledger)

add_executable(bench-cell cell.c foreground.c background.c)
target_link_libraries(bench-cell PRIVATE bench-ledger bench-support)

add_executable(bench-pthreads-calls ../peers/pthreads_calls.c)
target_link_libraries(bench-pthreads-calls PRIVATE bench-ledger -pthread)

file(GLOB example CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/httpd/*.c")
list(FILTER example EXCLUDE REGEX "/faults\\.c$")
add_executable(bench-httpd httpd.c background.c ${example})
target_compile_definitions(bench-httpd PRIVATE gort_main=main_beside_workers)
get_target_property(example_libraries example-httpd LINK_LIBRARIES)
target_link_libraries(bench-httpd PRIVATE bench-ledger bench-support ${example_libraries})

add_custom_target(bench-waiting)
add_dependencies(bench-waiting bench-observer bench-cell bench-pthreads-calls bench-httpd)

if(NOT (CMAKE_CROSSCOMPILING OR GORT_SANITIZE))
  add_test(NAME bench.waiting COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test.sh"
    $<TARGET_FILE:bench-observer> $<TARGET_FILE:bench-cell>)
  set_tests_properties(bench.waiting PROPERTIES TIMEOUT 120)
endif()
