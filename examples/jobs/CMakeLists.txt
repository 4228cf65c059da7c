gort_add_example(jobs SOURCES jobs.c)
gort_test_example(jobs test.sh)
