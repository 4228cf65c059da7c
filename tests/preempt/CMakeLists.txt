if(GORT_TESTS_DYNAMIC)
  add_library(spin_library SHARED spin_library.c)
  # Native, because a sanitizer has a pthread_create of its own.
  gort_add_tests(threads SOURCES threads.c LIBRARIES ${CMAKE_DL_LIBS} OPTIONS native)
else()
  add_library(spin_library STATIC spin_library.c)
endif()

gort_add_tests(spin SOURCES spin.c LIBRARIES spin_library)
gort_add_tests(blocking SOURCES blocking.c)
gort_add_tests(detached SOURCES detached.c)
gort_add_tests(limit SOURCES limit.c)
gort_add_tests(signal SOURCES signal.c)
gort_add_tests(lock_thread SOURCES lock_thread.c)
gort_add_tests(resize SOURCES resize.c)
gort_add_tests(starvation SOURCES starvation.c)

gort_add_tests(prologue SOURCES prologue.c LIBRARIES gort-prologue
  OPTIONS GORT_DEBUG=asyncpreemptoff=1)

gort_add_tests(invisible SOURCES invisible.c LIBRARIES m OPTIONS GORT_DEBUG=slice=100us)
target_compile_options(invisible_test PRIVATE -O2 -frounding-math)

find_library(GORT_JEMALLOC_LIBRARY NAMES libjemalloc.so.2)
if(GORT_JEMALLOC_LIBRARY)
  gort_add_tests(jemalloc SOURCES invisible.c LIBRARIES m
    OPTIONS native procs=1,2 GORT_DEBUG=slice=100us ENVIRONMENT "LD_PRELOAD=${GORT_JEMALLOC_LIBRARY}")
  target_compile_options(jemalloc_test PRIVATE -O2 -frounding-math)
else()
  gort_missing(jemalloc "the tests with another allocator")
endif()

find_package(SQLite3 QUIET)
if(SQLite3_FOUND)
  gort_add_tests(sqlite SOURCES sqlite.c LIBRARIES SQLite::SQLite3)
else()
  gort_missing(SQLite "the tests with a database")
endif()
