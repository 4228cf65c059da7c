/* tasks.h: the kernel's view of this process's threads, whoever made them. */
#ifndef GORT_OS_TASKS_H
#define GORT_OS_TASKS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

int gort__os_thread_id(void);
/* The clock of a thread's CPU time; and its reading, or a negative errno. */
clockid_t gort__os_thread_clock(int thread_id);
int64_t gort__os_thread_cpu_time(int thread_id);

/* ---- The rest need /proc, and return a negative errno on failure ---- */

/* 1 if the thread is asleep in the kernel, or 0 if it could run. */
int gort__os_thread_is_asleep(int thread_id);

/* Whether the name of the kernel's function that the thread sleeps in has one of these words in it.
 * The list ends with NULL. The process need not be dumpable. Gives -EAGAIN if no function is named:
 * a sleeper may stay in the kernel's run queue for some slices, and some kernels never name one. */
int gort__os_thread_sleeps_in(int thread_id, const char *const *words);

struct os_task_call {
    long
        number; /* -1 if it waits for something else, such as a page; then there are no arguments */
    uintptr_t arguments[6], sp, pc;
};

/* Where a thread is asleep. Returns 0, -EAGAIN if it could run, or -EACCES in a process that is not
 * dumpable. An emulator may give its own call. */
int gort__os_task_call(int thread_id, struct os_task_call *call);
/* Sets bit N - 1 for each signal N that the thread blocks. Returns 0. */
int gort__os_task_signal_mask(int thread_id, uint64_t *blocked);

struct os_task {
    int thread_id;
    bool asleep;              /* waiting for something outside the kernel */
    uint64_t blocked_signals; /* bit N - 1 for signal N, below 32 */
};

/* Neither counts a first thread that has exited. */
int gort__os_task_count(void);
/* Returns 0. A thread that ends meanwhile may cause a failure. */
int gort__os_each_task(void (*visit)(const struct os_task *task, void *arg), void *arg);

#endif
