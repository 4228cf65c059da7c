gort_add_tests(thread_stack SOURCES thread_stack.c)
if(CMAKE_CXX_COMPILER)
  gort_add_tests(call_exceptions SOURCES exceptions.cpp)
endif()

if(GORT_TESTS_NATIVE AND GORT_TESTS_DYNAMIC)
  file(GLOB jdks /usr/lib/jvm/*)
  find_path(JNI_INCLUDE jni.h HINTS ENV JAVA_HOME PATHS ${jdks} PATH_SUFFIXES include)
  find_library(JVM_LIBRARY jvm HINTS "${JNI_INCLUDE}/../lib/server")
  if(JNI_INCLUDE AND JVM_LIBRARY)
    gort_add_tests(jvm SOURCES jvm.c LIBRARIES ${JVM_LIBRARY})
    target_include_directories(jvm_test SYSTEM PRIVATE ${JNI_INCLUDE} ${JNI_INCLUDE}/linux)
  else()
    gort_missing("a JDK" "the test with a Java virtual machine")
  endif()
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR OR "${GORT_SANITIZE} ${CMAKE_C_FLAGS}" MATCHES "(^|[=,])thread")
  gort_add_tests(uncancellable SOURCES unsupported.c)
  # Still built, to be run on a kernel of their own architecture.
  add_executable(cancellable_test calls.c cancel.c races.c)
  target_link_libraries(cancellable_test PRIVATE gort_test_harness gort::gort)
  return()
endif()
gort_add_tests(cancellable SOURCES calls.c cancel.c races.c)

find_package(CURL QUIET)
find_package(PostgreSQL QUIET)
find_package(OpenSSL 3 QUIET)
find_library(HIREDIS_LIBRARY hiredis)
find_program(REDIS_SERVER_PROGRAM redis-server)
# Debian keeps the server's programs off PATH.
file(GLOB server_directories /usr/lib/postgresql/*/bin)
find_program(INITDB_PROGRAM initdb PATHS ${server_directories})
find_program(POSTGRES_PROGRAM postgres PATHS ${server_directories})
if(CURL_FOUND AND PostgreSQL_FOUND AND TARGET gort::tls AND HIREDIS_LIBRARY
    AND REDIS_SERVER_PROGRAM AND INITDB_PROGRAM AND POSTGRES_PROGRAM)
  gort_add_tests(cancel_libraries SOURCES libraries.c cancel.c servers.c
    LIBRARIES CURL::libcurl PostgreSQL::PostgreSQL gort::tls ${HIREDIS_LIBRARY})
  target_sources(cancel_libraries_test PRIVATE ../tls/fixture.c)
  target_compile_definitions(cancel_libraries_test PRIVATE "INITDB=\"${INITDB_PROGRAM}\""
    "POSTGRES=\"${POSTGRES_PROGRAM}\"" "REDIS_SERVER=\"${REDIS_SERVER_PROGRAM}\"")
else()
  gort_missing("libcurl, OpenSSL, hiredis, Redis, libpq and PostgreSQL"
    "the tests that cancel calls in those libraries")
endif()
