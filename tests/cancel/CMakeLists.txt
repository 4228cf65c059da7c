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

if("${GORT_SANITIZE} ${CMAKE_C_FLAGS}" MATCHES "(^|[=,])thread")
  gort_add_tests(uncancellable SOURCES unsupported.c)
  return()
endif()

# Each suite runs again in a process that is not dumpable, where /proc says less.
function(add_cancel_tests suite)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  gort_add_tests(${suite} SOURCES cancel.c ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  if(GORT_TESTS_NATIVE)
    gort_add_tests(${suite}_undumpable SOURCES cancel.c undumpable.c ${arg_SOURCES}
      LIBRARIES ${arg_LIBRARIES} OPTIONS procs=2)
  endif()
endfunction()

add_cancel_tests(cancellable SOURCES calls.c races.c left_alone.c)
if(NOT GORT_TESTS_DYNAMIC OR CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LOOPS QUIET IMPORTED_TARGET libuv libzmq gio-2.0 librabbitmq)
endif()
if(LOOPS_FOUND)
  add_cancel_tests(cancel_loops SOURCES loops.c LIBRARIES PkgConfig::LOOPS)
else()
  gort_missing("libuv, ZeroMQ, GLib and librabbitmq" "the tests that cancel calls in event loops")
endif()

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
