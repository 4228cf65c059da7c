/* wait.h: putting a thread to sleep, and ordering memory across threads. */
#ifndef GORT_OS_WAIT_H
#define GORT_OS_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The deadline itself, except under ThreadSanitizer. That holds a signal back until the thread
 * calls libc, which one asleep in a raw system call never would, so no sleep may be long. */
int64_t gort__os_wake_by(int64_t deadline);

/* Sleeps while *word is `expected`, or until the deadline. May return early for no reason.
 * Returns false if the deadline has passed. */
bool gort__os_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline);
void gort__os_futex_wake_one(_Atomic uint32_t *word);
void gort__os_futex_wake_all(_Atomic uint32_t *word);

/* These go around a sleep of that duration which must end on time. A thread's timer slack is
 * lowered for no longer, since the threads and programs that a goroutine starts inherit it. */
long gort__os_slack_lower(int64_t duration);
void gort__os_slack_restore(long usual);

void gort__os_nap(int64_t duration);
void gort__os_yield(void);

/* Returns false if the kernel has no barrier to offer. */
bool gort__os_barrier_register(void);
/* Acts as a full fence in every thread of the process, at some point during the call. */
bool gort__os_barrier(void);

#endif
