gort_add_tests(semaphore SOURCES semaphore.c)
gort_add_tests(streams SOURCES reader.c printf.c)
gort_add_tests(children SOURCES run.c process.c)
