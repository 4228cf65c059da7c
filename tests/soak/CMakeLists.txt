# The target `soak` runs for 30 minutes. `soak_test --help` lists the options for other runs.

# Linked statically, so that the watchdog can print the scheduler's state while the runtime is stuck.
add_executable(soak_test
  main.c phase.c gauges.c watchdog.c
  inspect.c lives.c locks.c messages.c network.c parallel.c services.c system.c threads.c)
target_include_directories(soak_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(soak_test PRIVATE gort_test_harness gort::static)
target_compile_definitions(soak_test PRIVATE LIBC_IS_SHARED=$<BOOL:${GORT_TESTS_DYNAMIC}>)

# From its sources, since the library gort-uring would bring a second runtime with it.
if(TARGET gort::uring)
  get_target_property(sources gort-uring SOURCES)
  list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/modules/uring/")
  target_sources(soak_test PRIVATE ${sources})
  target_include_directories(soak_test PRIVATE $<TARGET_PROPERTY:gort-uring,INCLUDE_DIRECTORIES>)
  get_target_property(libraries gort-uring LINK_LIBRARIES)
  list(REMOVE_ITEM libraries gort::gort)
  target_link_libraries(soak_test PRIVATE ${libraries})
  target_compile_definitions(soak_test PRIVATE WITH_URING)
endif()

add_custom_target(soak COMMAND soak_test USES_TERMINAL VERBATIM)

if(GORT_TESTS_NATIVE)
  add_test(NAME soak.in_a_host COMMAND soak_test --seconds 3)
  add_test(NAME soak.under_main COMMAND soak_test --seconds 3 --main)
  set_tests_properties(soak.in_a_host soak.under_main PROPERTIES TIMEOUT 120)
endif()
