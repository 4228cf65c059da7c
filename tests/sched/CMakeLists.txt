gort_add_tests(spawn SOURCES spawn.c)
gort_add_tests(startup SOURCES startup.c OPTIONS procs=2)
gort_add_tests(fairness SOURCES fairness.c)
gort_add_tests(bounds SOURCES bounds.c)
gort_add_tests(priority SOURCES priority.c)
gort_add_tests(wakeup SOURCES wakeup.c)
gort_add_tests(memory SOURCES memory.c OPTIONS native)

# Only optimised code caches the address of errno across a call.
gort_add_tests(switch SOURCES switch.c LIBRARIES m)
target_compile_options(switch_test PRIVATE -O2 -frounding-math)
