/* thread.h: starting threads, and timing them from outside. */
#ifndef GORT_OS_THREAD_H
#define GORT_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "os/affinity.h"
#include "os/inherit.h"
#include "os/tasks.h"

enum { OS_SIGNAL_STACK_SIZE = 128 << 10 };

/* The stack is ours rather than libc's, which would keep it mapped after the join. The record is
 * zero before its first start. */
struct os_thread {
    pthread_t handle;
    char *mapping; /* NULL while there is no thread */
    size_t mapping_size;
    char *remains;      /* the mapping of the last thread, if that has been kept */
    const char *frames; /* the top of them. The thread-locals lie above */
    /* Read by the new thread. */
    void *(*fn)(void *arg);
    void *arg;
    struct os_heritage heritage;
};

/* These take libc's locks. The thread starts with every signal blocked but `open_signal`, which may
 * be 0 and which can also reach the caller meanwhile. It has the process's CPUs and priority. */
int gort__os_thread_start(struct os_thread *thread, void *(*fn)(void *arg), void *arg,
                          int open_signal);
/* Also frees the remains, if there are those instead of a thread. */
void gort__os_thread_join(struct os_thread *thread);
/* Returns false if the thread is still on its way out. Code that parked on it may have kept the
 * address of its errno. So unless address space is short, its thread-locals stay where they are
 * until the record's next thread takes them over. */
bool gort__os_thread_try_join(struct os_thread *thread);
/* From now on, puts a guard between a new thread's signal stack and its own. */
void gort__os_thread_fence_signal_stacks(void);
/* OS_SIGNAL_STACK_SIZE bytes above a guard, which come with each thread. */
void *gort__os_thread_signal_stack(const struct os_thread *thread);

void gort__os_thread_name(const char *name);
/* How much later than asked the kernel may end this thread's sleeps, to batch wake-ups. */
void gort__os_thread_slack(int64_t ns);
/* Asks that the calling thread get a CPU as soon as it wakes, though no greater share of one.
 * Linux heeds that from 6.12. */
void gort__os_thread_prefer_prompt_wakes(void);

/* Whether the calling thread has started a process that nobody has reaped. Ending the thread would
 * send that its PR_SET_PDEATHSIG. */
bool gort__os_thread_has_children(void);

/* A timer on a thread's CPU clock that signals that thread, passing `tag`. Such a signal is sent
 * only as the thread returns to user code, so it interrupts no system call. Returns its id. */
int gort__os_cpu_timer_create(int thread_id, int signo, void *tag);
/* Armed, it fires on each kernel tick that finds the thread running. */
void gort__os_cpu_timer_set(int timer, bool armed);
/* Has it fire after `first` of the thread's time, which is above 0, and then every `period`. */
void gort__os_cpu_timer_repeat(int timer, int64_t first, int64_t period);
void gort__os_cpu_timer_delete(int timer);

/* How often the calling thread has gone to sleep, or a negative errno. */
long gort__os_thread_sleeps(void);
/* The time between the ticks at which the kernel looks at CPU timers. */
int64_t gort__os_kernel_tick(void);

#endif
