gort_add_tests(stop SOURCES stop.c workload.c)
gort_add_tests(process SOURCES process.c workload.c)
gort_add_tests(inherit SOURCES inherit.c OPTIONS native)
gort_add_tests(container SOURCES container.c OPTIONS native procs=1 unset=GORT_MAXPROCS)
gort_add_tests(stderr SOURCES stderr.c OPTIONS native procs=1)
gort_add_tests(pending SOURCES pending.c OPTIONS native)

# These count mappings, so glibc must not keep thread stacks and arenas for later.
set(no_libc_caches GLIBC_TUNABLES=glibc.pthread.stack_cache_size=0:glibc.malloc.arena_max=1)
gort_add_tests(foreign SOURCES foreign.c ENVIRONMENT ${no_libc_caches})

if(GORT_TESTS_DYNAMIC)
  # Only the plug-in links with gort. It takes the harness's checks from the program that loads it.
  add_library(workload_plugin MODULE workload.c)
  target_include_directories(workload_plugin PRIVATE ../harness)
  target_link_libraries(workload_plugin PRIVATE gort::gort)
  gort_add_tests(unload SOURCES unload.c LIBRARIES ${CMAKE_DL_LIBS} NO_RUNTIME
    OPTIONS native GORT_DEBUG=slice=100us ENVIRONMENT ${no_libc_caches})
  set_target_properties(unload_test PROPERTIES ENABLE_EXPORTS ON)
  target_compile_definitions(unload_test PRIVATE "PLUGIN_PATH=\"$<TARGET_FILE:workload_plugin>\"")
  add_dependencies(unload_test workload_plugin)

  # Two plug-ins, each with a gort of its own.
  gort_add_tests(copies SOURCES copies.c LIBRARIES ${CMAKE_DL_LIBS} NO_RUNTIME OPTIONS native)
  set_target_properties(copies_test PROPERTIES ENABLE_EXPORTS ON)
  foreach(name FIRST SECOND)
    add_library(copy_${name} MODULE copy.c)
    target_include_directories(copy_${name} PRIVATE ../harness)
    target_link_libraries(copy_${name} PRIVATE gort::static)
    target_link_options(copy_${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
    target_compile_definitions(copies_test PRIVATE "${name}_PATH=\"$<TARGET_FILE:copy_${name}>\"")
    add_dependencies(copies_test copy_${name})
  endforeach()
  target_compile_definitions(unload_test PRIVATE "FIRST_PATH=\"$<TARGET_FILE:copy_FIRST>\"")
  add_dependencies(unload_test copy_FIRST)
endif()

if(CMAKE_CXX_COMPILER)
  gort_add_tests(cxx SOURCES cxx.cpp)
else()
  gort_missing("a C++ compiler" "the tests of exceptions")
endif()
