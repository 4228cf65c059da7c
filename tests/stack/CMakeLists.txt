gort_add_tests(alignment SOURCES alignment.c)
gort_add_tests(default_stack SOURCES default.c OPTIONS procs=2 native)
gort_add_tests(thread_locals SOURCES thread_locals.c OPTIONS procs=2 native)
gort_add_tests(overflow SOURCES overflow.c OPTIONS procs=2 native)
gort_add_tests(shrink SOURCES shrink.c OPTIONS native)
# These measure address space. A thread's first malloc would map 128 MiB for an arena and then give
# half of it back, at a time that they do not choose.
gort_add_tests(grow SOURCES grow.c ENVIRONMENT MALLOC_ARENA_MAX=1)
gort_add_tests(space SOURCES space.c OPTIONS native ENVIRONMENT MALLOC_ARENA_MAX=1)
gort_add_tests(pack SOURCES pack.c OPTIONS native)
gort_add_tests(scan SOURCES scan.c OPTIONS native GORT_STACK_SIZE=256k)
# Only optimised code keeps a value in nothing but a register.
target_compile_options(scan_test PRIVATE -O2)

if(CMAKE_CXX_COMPILER)
  gort_add_tests(regex SOURCES regex.cpp OPTIONS procs=2 native)
  # gcc 12 sees this in its own <regex> under a sanitizer.
  target_compile_options(regex_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  gort_add_tests(private_cxx SOURCES private.cpp OPTIONS procs=2 native GORT_DEBUG=slice=200us)
else()
  gort_missing("a C++ compiler" "the tests of stacks in C++")
endif()

# These reach into the static library.
gort_add_tests(coroutines SOURCES coroutines.c LIBRARIES gort::static OPTIONS procs=2 native NO_RUNTIME)
target_include_directories(coroutines_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
gort_add_tests(pool SOURCES pool.c LIBRARIES gort::static OPTIONS procs=1 NO_RUNTIME)
target_include_directories(pool_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
