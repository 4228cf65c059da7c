# It is a test, so it links gort-sim in place of gort.
add_executable(example-election election.c)
set_target_properties(example-election PROPERTIES OUTPUT_NAME election)
target_link_libraries(example-election PRIVATE gort::sim)
gort_test_example(election test.sh)
