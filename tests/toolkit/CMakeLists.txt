gort_add_tests(semaphore SOURCES semaphore.c)
gort_add_tests(streams SOURCES reader.c reader_memory.c printf.c)
gort_add_tests(children SOURCES run.c process.c parent.c)
gort_add_tests(cases SOURCES cases.c)

if(CMAKE_CXX_COMPILER)
  gort_add_tests(wrappers SOURCES wrappers.cpp)
  add_test(NAME wrappers.warnings
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/warnings.sh" "${CMAKE_CXX_COMPILER}")
else()
  gort_missing("a C++ compiler" "the tests of gort.hpp")
endif()
gort_add_tests(sendfile SOURCES sendfile.c)
