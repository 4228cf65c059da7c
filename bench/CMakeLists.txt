# The benchmarks. The target `bench` builds them and runs run.py, which builds the Go and Tokio ones.

add_library(bench-cli STATIC common/cli.c)
target_include_directories(bench-cli PUBLIC common)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(bench-support STATIC c/support.c)
target_include_directories(bench-support PUBLIC c)
target_link_libraries(bench-support PUBLIC bench-cli gort::gort)

add_subdirectory(waiting)
add_subdirectory(libraries)
add_subdirectory(parallel)
add_subdirectory(services)

set(workloads
  c/chans.c c/inspect.c c/main.c c/mixed.c c/net.c c/policy.c c/sched.c c/system.c c/timers.c)
add_executable(bench-gort ${workloads})
target_link_libraries(bench-gort PRIVATE bench-support)

# The peers are built only for a benchmark run, and run.py says which are missing.
add_executable(bench-pthreads EXCLUDE_FROM_ALL peers/pthreads.c)
target_link_libraries(bench-pthreads PRIVATE bench-cli -pthread)
set(programs bench-gort bench-services bench-waiting bench-pthreads)

if(CMAKE_CXX_COMPILER AND NOT CMAKE_CROSSCOMPILING)
  find_package(Boost CONFIG QUIET COMPONENTS fiber context)
endif()
if(TARGET Boost::fiber)
  add_executable(bench-boost-fiber EXCLUDE_FROM_ALL peers/boost_fiber.cpp)
  target_link_libraries(bench-boost-fiber PRIVATE bench-cli Boost::fiber Boost::context -pthread)
  list(APPEND programs bench-boost-fiber)
endif()

add_custom_target(bench
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.py" --bin "${CMAKE_CURRENT_BINARY_DIR}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
add_dependencies(bench ${programs} ${library_programs} ${parallel_programs})

if(NOT (CMAKE_CROSSCOMPILING OR GORT_SANITIZE))
  add_test(NAME bench.workloads
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test.sh" $<TARGET_FILE:bench-gort>)
  set_tests_properties(bench.workloads PROPERTIES TIMEOUT 120)
endif()

add_subdirectory(sim)
add_subdirectory(scale)
