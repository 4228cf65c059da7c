if(TARGET gort::curl AND TARGET gort::tls)
  gort_add_tests(curl SOURCES curl.c server.c LIBRARIES gort::curl gort::tls)
  target_sources(curl_test PRIVATE ../tls/fixture.c)
  # Native, because a sanitizer has a getaddrinfo of its own.
  gort_add_tests(curl_names SOURCES names.c LIBRARIES gort::curl OPTIONS native)
endif()
