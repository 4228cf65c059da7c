/* watch.h: adding a timer or a descriptor, and seeing to it that somebody watches for it. */
#ifndef GORT_SCHED_PROC_WATCH_H
#define GORT_SCHED_PROC_WATCH_H

#include "sched/event/poller.h"
#include "sched/event/timer.h"

/* Arms a disarmed timer. A plain thread needs gort__threads_ensure() to have succeeded. */
void gort__timer_arm(struct g *self, struct timer *timer, timer_fn fire, int64_t when);

/* Inside the runtime. The token is not 0, and `deliver` is the same in every call. A plain thread
 * needs gort__threads_ensure() to have succeeded. Returns 0 or a negative errno. */
int gort__poller_add(int os_fd, uint32_t epoll_events, uint64_t token, poller_fn deliver);

#endif
