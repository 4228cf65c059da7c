# The policy's own files are compiled into the test, which needs nothing else of the runtime.
file(GLOB policy CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/sched/policy/*.c")
gort_add_tests(policy SOURCES contention.c lane.c parallel.c share.c spread.c verdict.c OPTIONS procs=1 NO_RUNTIME)
target_sources(policy_test PRIVATE ${policy})
target_include_directories(policy_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
