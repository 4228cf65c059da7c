/* workload.h: work that makes the runtime acquire a little of everything. */
#ifndef TEST_WORKLOAD_H
#define TEST_WORKLOAD_H

/* Starts goroutines that spin, allocate, block, sleep and spawn, and returns once all have run. */
void workload_start(void);
/* Ends them, and frees every object that they used. */
void workload_finish(void);
/* Both of those, and then gort_runtime_stop. */
void workload_run_and_stop(void);
/* Takes a dump, which reads the debug information. */
void workload_dump(void);
void workload_dump_and_stop(void);

#endif
