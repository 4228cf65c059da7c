gort_add_tests(task SOURCES task.c)
gort_add_tests(loop SOURCES loop.c)
gort_add_tests(pipeline SOURCES pipeline.c)

# It stands in front of malloc.
if(GORT_TESTS_NATIVE AND GORT_TESTS_DYNAMIC)
  gort_add_tests(unallocated SOURCES unallocated.c LIBRARIES ${CMAKE_DL_LIBS})
endif()

if(CMAKE_CXX_COMPILER)
  gort_add_tests(parallel_cxx SOURCES cxx.cpp)
endif()
if(TARGET gort::sim)
  gort_add_tests(parallel_sim SOURCES sim.c LIBRARIES gort::sim OPTIONS procs=1 NO_RUNTIME)
endif()
