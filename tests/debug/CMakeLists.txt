gort_add_tests(debug SOURCES crash.c deadlock.c dump.c report.c schedtrace.c)
target_compile_options(debug_test PRIVATE -g)
target_compile_definitions(debug_test PRIVATE HAVE_NAMES=$<BOOL:${GORT_HAVE_LIBBACKTRACE}>)

gort_add_tests(sleepers SOURCES sleepers.c report.c)
gort_add_tests(sleepers_frameless SOURCES sleepers.c report.c)
# An option of the source comes after gort's own, which asks for frame pointers.
set_source_files_properties(sleepers.c PROPERTIES COMPILE_OPTIONS
  "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,sleepers_frameless_test>:-fomit-frame-pointer>")
foreach(target sleepers_test sleepers_frameless_test)
  target_compile_options(${target} PRIVATE -g)
  target_compile_definitions(${target} PRIVATE HAVE_NAMES=$<BOOL:${GORT_HAVE_LIBBACKTRACE}>)
endforeach()
