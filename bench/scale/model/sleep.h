/* sleep.h: threads that wait in the kernel, in virtual time. Every caller has caught up. */
#ifndef SCALE_SLEEP_H
#define SCALE_SLEEP_H

#include <time.h>

#include "cpus.h"

#define EPOCH_NS INT64_C(1000000000000) /* what the clocks read at the start */

static inline picos length_of(const struct timespec *time) {
    return time->tv_sec > 1000000 ? NEVER / 2 : (time->tv_sec * 1000000000 + time->tv_nsec) * NS;
}

/* A list may hold the waiters for several things. Returns false if the deadline came first. */
bool sleep_on(struct thread **list, const void *awaited, picos deadline);
long wake(struct thread **list, const void *awaited, long most);
void stop_waiting(struct thread *t);

void sleep_for(picos length);
long futex(const long *args);

#endif
