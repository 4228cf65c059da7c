gort_add_tests(keep_locks SOURCES locks.c)

if(CMAKE_CXX_COMPILER)
  gort_add_tests(keep_standard SOURCES standard.cpp)
endif()

if(NOT GORT_TESTS_DYNAMIC)
  return()
endif()

# add_keep_library(KIND FLAG...): library.c, as somebody else's library would be built.
function(add_keep_library kind)
  add_library(keep_${kind} SHARED library.c)
  target_compile_options(keep_${kind} PRIVATE -fno-sanitize=all -fno-lto -fomit-frame-pointer ${ARGN})
  target_link_libraries(keep_${kind} PRIVATE -pthread)
  set_property(DIRECTORY APPEND PROPERTY keep_libraries keep_${kind})
endfunction()

add_keep_library(local -DWITH_THREAD_LOCAL)
add_keep_library(key -DWITH_KEY)
add_keep_library(mutex -DWITH_MUTEX)
add_keep_library(import -DWITH_IMPORT)
add_keep_library(plain)
add_keep_library(bare -fno-asynchronous-unwind-tables -fno-unwind-tables)
add_keep_library(user -DWITH_IMPORT)
add_keep_library(bare_user -fno-asynchronous-unwind-tables -fno-unwind-tables)
target_link_libraries(keep_user PRIVATE gort::gort)
target_link_libraries(keep_bare_user PRIVATE gort::gort)
target_compile_definitions(keep_user PRIVATE WITH_GORT)
target_compile_definitions(keep_bare_user PRIVATE WITH_GORT)
get_directory_property(keep_libraries keep_libraries)
set(directory "LIBRARY_DIRECTORY=\"${CMAKE_CURRENT_BINARY_DIR}\"")
set(reading_dumps "${PROJECT_SOURCE_DIR}/tests/debug/report.c")

# An option of the source comes after gort's own, which asks for frame pointers.
set_source_files_properties(frames.c PROPERTIES COMPILE_OPTIONS
  "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,keep_frameless_test>:-fomit-frame-pointer>")
gort_add_tests(keep_frames SOURCES frames.c ${reading_dumps} LIBRARIES keep_local ${CMAKE_DL_LIBS})
set(suites keep_frames)

if(GORT_TESTS_NATIVE)
  gort_add_tests(keep_frameless SOURCES frames.c ${reading_dumps} NO_RUNTIME
    LIBRARIES gort::static keep_local ${CMAKE_DL_LIBS} OPTIONS procs=2)
  gort_add_tests(keep_host SOURCES host.c NO_RUNTIME LIBRARIES ${CMAKE_DL_LIBS} OPTIONS procs=2)
  set_target_properties(keep_host_test PROPERTIES ENABLE_EXPORTS ON)
  foreach(library gort static)
    add_library(keep_plugin_${library} MODULE plugin.c)
    target_include_directories(keep_plugin_${library} PRIVATE ../harness)
    target_link_libraries(keep_plugin_${library} PRIVATE gort::${library} keep_local)
    add_dependencies(keep_host_test keep_plugin_${library})
  endforeach()
  list(APPEND suites keep_frameless keep_host)

  gort_add_tests(keep_static SOURCES locks.c NO_RUNTIME LIBRARIES gort::static -static OPTIONS procs=2)
endif()

foreach(suite IN LISTS suites)
  target_compile_definitions(${suite}_test PRIVATE ${directory})
  add_dependencies(${suite}_test ${keep_libraries})
endforeach()

# ---- Real libraries, which a sanitizer cannot see into ----

if(NOT GORT_TESTS_NATIVE)
  return()
endif()

find_package(SQLite3 QUIET)
if(SQLite3_FOUND)
  gort_add_tests(keep_sqlite SOURCES sqlite.c LIBRARIES SQLite::SQLite3)
else()
  gort_missing(SQLite "the test of row callbacks")
endif()

find_library(GORT_SQLITE_ARCHIVE libsqlite3.a)
if(SQLite3_FOUND AND GORT_SQLITE_ARCHIVE)
  gort_add_tests(keep_sqlite_archive SOURCES sqlite.c NO_RUNTIME OPTIONS procs=2
    LIBRARIES gort::static "${GORT_SQLITE_ARCHIVE}" m ${CMAKE_DL_LIBS})
endif()

find_package(LibXml2 QUIET)
if(LibXml2_FOUND)
  gort_add_tests(keep_xml SOURCES xml.c LIBRARIES LibXml2::LibXml2)
else()
  gort_missing(libxml2 "the test of a parser's callbacks")
endif()

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(GORT_PYTHON QUIET IMPORTED_TARGET python3-embed)
  pkg_search_module(GORT_LUA QUIET IMPORTED_TARGET lua5.4 lua)
endif()

if(GORT_PYTHON_FOUND)
  gort_add_tests(keep_python SOURCES python.c LIBRARIES PkgConfig::GORT_PYTHON)
else()
  gort_missing(libpython "the test of an embedded CPython")
endif()

if(GORT_LUA_FOUND)
  gort_add_tests(keep_lua SOURCES lua.c LIBRARIES PkgConfig::GORT_LUA)
else()
  gort_missing(Lua "the test of an embedded Lua")
endif()

# clang's own runtime is often not installed.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  gort_add_tests(keep_openmp SOURCES openmp.c LIBRARIES -fopenmp
    ENVIRONMENT OMP_WAIT_POLICY=passive)
  target_compile_options(keep_openmp_test PRIVATE -fopenmp)
endif()
