gort_add_example(httpd SOURCES httpd.c http.c LIBRARIES example-server)

find_program(CURL_PROGRAM curl)
find_program(WRK_PROGRAM wrk)
find_program(PYTHON_PROGRAM python3)
if(CURL_PROGRAM AND WRK_PROGRAM AND PYTHON_PROGRAM)
  gort_test_example(httpd test_httpd.py)
  set_property(TEST example.httpd APPEND PROPERTY ENVIRONMENT
    "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/../common")
else()
  gort_missing("curl, wrk and python3" "the test of examples/httpd")
endif()

# The same server with four faults, which docs/profiling.md finds. tests/inspect follows that page.
if(TARGET gort::inspect)
  gort_add_example(faulty-httpd SOURCES httpd.c http.c faults.c
    LIBRARIES example-server gort::inspect)
  target_compile_definitions(example-faulty-httpd PRIVATE WITH_FAULTS)
endif()
