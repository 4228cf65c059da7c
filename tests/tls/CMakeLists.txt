if(TARGET gort::tls)
  gort_add_tests(tls SOURCES closing_test.c fixture.c handshake_test.c memory_test.c reader_test.c stream_test.c LIBRARIES gort::tls)
endif()
