gort_add_tests(io SOURCES address.c closed_streams.c files.c foreign.c load.c options.c races.c
  shared.c signals.c socket.c stream.c)
# It has a getaddrinfo of its own.
gort_add_tests(names SOURCES names.c)
set_target_properties(names_test PROPERTIES ENABLE_EXPORTS ON)
