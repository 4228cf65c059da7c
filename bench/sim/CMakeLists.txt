# `bench-sim` searches for the bugs in tests/sim/bugs, and `bench-sim-normal` runs the same programs
# on the normal library. The target `bench-simulation` runs both.

add_executable(bench-sim search.c)
target_link_libraries(bench-sim PRIVATE sim_bugs gort::sim)
add_executable(bench-sim-normal normal.c)
target_link_libraries(bench-sim-normal PRIVATE sim_bugs gort::gort)
add_custom_target(bench-simulation COMMAND bench-sim-normal COMMAND bench-sim USES_TERMINAL)
