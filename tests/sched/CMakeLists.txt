gort_add_tests(spawn SOURCES spawn.c)
gort_add_tests(startup SOURCES startup.c OPTIONS procs=2)
gort_add_tests(fairness SOURCES fairness.c)
gort_add_tests(bounds SOURCES bounds.c)
gort_add_tests(priority SOURCES priority.c)
gort_add_tests(wakeup SOURCES wakeup.c)
gort_add_tests(memory SOURCES memory.c OPTIONS native)
gort_add_tests(thread_end SOURCES thread_end.c OPTIONS native)

# Only optimised code caches the address of errno across a call.
gort_add_tests(switch SOURCES switch.c LIBRARIES m)
target_compile_options(switch_test PRIVATE -O2 -frounding-math)

set(assembly ${gort_sources})
list(FILTER assembly INCLUDE REGEX "\\.S$")
if(assembly MATCHES "aarch64.S$")
  gort_add_tests(sme SOURCES sme.c)
  set(marks -mbranch-protection=standard "BTI, PAC")
else()
  set(marks -fcf-protection=full IBT) # and not SHSTK
endif()
add_test(NAME switch.marks
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/marks.sh" "${CMAKE_C_COMPILER}" ${marks} ${assembly})
