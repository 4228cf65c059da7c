if(NOT TARGET gort::inspect)
  return()
endif()

gort_add_tests(inspect SOURCES inspect.c LIBRARIES gort::inspect OPTIONS procs=2)
