# gort_writer and gort_server. runner/services.py runs it, and examples/kv.
add_executable(bench-services services.c)
target_link_libraries(bench-services PRIVATE bench-support)
if(TARGET example-kv)
  add_dependencies(bench-services example-kv)
endif()

if(NOT (CMAKE_CROSSCOMPILING OR GORT_SANITIZE))
  foreach(workload pipelined log lone-writer)
    add_test(NAME bench.services.${workload} COMMAND bench-services ${workload} 1000)
    set_tests_properties(bench.services.${workload} PROPERTIES TIMEOUT 120)
  endforeach()
endif()
