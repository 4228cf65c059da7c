if(TARGET gort::uring)
  gort_add_tests(uring SOURCES files.c perform.c runtime.c LIBRARIES gort::uring)
  if(TARGET gort::sim)
    gort_add_tests(sim_uring SOURCES sim.c LIBRARIES gort::sim gort::uring OPTIONS procs=1
      NO_RUNTIME)
  endif()
endif()
