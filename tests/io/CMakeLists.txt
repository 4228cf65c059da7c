gort_add_tests(io SOURCES address.c closed_streams.c closing.c files.c foreign.c load.c options.c
  races.c shards.c shared.c signals.c socket.c stream.c)
# It has a getaddrinfo of its own.
gort_add_tests(names SOURCES names.c)
set_target_properties(names_test PROPERTIES ENABLE_EXPORTS ON)
if(GORT_TESTS_NATIVE AND GORT_TESTS_DYNAMIC)
  gort_add_tests(io_calls SOURCES calls.c LIBRARIES ${CMAKE_DL_LIBS})
  set_target_properties(io_calls_test PROPERTIES ENABLE_EXPORTS ON)
endif()
