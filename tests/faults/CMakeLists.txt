# The linker sends the static library's calls into libc through inject.c. In a static program it
# would do the same to libc's own, and with link-time optimisation it misses some.
if(NOT GORT_TESTS_DYNAMIC OR CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  return()
endif()

gort_add_tests(faults SOURCES accept.c faults.c sandbox.c toolkit.c inject.c workload.c
  LIBRARIES gort::static NO_RUNTIME OPTIONS native procs=1,2 timeout=180)
foreach(function malloc calloc aligned_alloc realloc free mmap mprotect madvise pthread_create
                 timerfd_create epoll_create1 open syscall)
  target_link_options(faults_test PRIVATE "LINKER:--wrap=${function}")
endforeach()
