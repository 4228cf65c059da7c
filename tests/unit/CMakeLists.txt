# These compile single files of the runtime into the test, which supplies whatever they call.
set(src "${PROJECT_SOURCE_DIR}/src")

gort_add_tests(atomics SOURCES atomics.c OPTIONS procs=1 NO_RUNTIME)
target_include_directories(atomics_test PRIVATE "${src}")

gort_add_tests(cpus SOURCES cpus.c OPTIONS procs=1 NO_RUNTIME)
target_sources(cpus_test PRIVATE "${src}/os/call.c" "${src}/os/cpus.c" "${src}/os/fd.c"
  "${src}/os/procfs.c")
target_include_directories(cpus_test PRIVATE "${src}")

gort_add_tests(options SOURCES options.c OPTIONS procs=1 NO_RUNTIME)
target_sources(options_test PRIVATE "${src}/base/options.c" "${src}/base/parse.c")
target_include_directories(options_test PRIVATE "${src}")

# This one reaches into the static library instead.
gort_add_tests(wheel SOURCES wheel.c OPTIONS procs=1 NO_RUNTIME)
target_include_directories(wheel_test PRIVATE "${src}")
target_link_libraries(wheel_test PRIVATE gort::static)

gort_add_tests(stderr_queue SOURCES stderr_queue.c OPTIONS procs=1 NO_RUNTIME LIBRARIES gort::static)
target_include_directories(stderr_queue_test PRIVATE "${src}")

gort_add_tests(runtime_lock SOURCES lock.c OPTIONS procs=1 NO_RUNTIME LIBRARIES gort::static)
target_include_directories(runtime_lock_test PRIVATE "${src}")

gort_add_tests(branches SOURCES branches.c OPTIONS procs=2,8 NO_RUNTIME LIBRARIES gort::static)
target_include_directories(branches_test PRIVATE "${src}")

gort_add_tests(chan_lock SOURCES chan.c OPTIONS procs=1 NO_RUNTIME LIBRARIES gort::static)
target_include_directories(chan_lock_test PRIVATE "${src}")

gort_add_tests(newq SOURCES newq.c OPTIONS procs=1 NO_RUNTIME LIBRARIES gort::static)
target_include_directories(newq_test PRIVATE "${src}")

gort_add_tests(protocols SOURCES protocols.c NO_RUNTIME LIBRARIES gort::static)
target_include_directories(protocols_test PRIVATE "${src}")
