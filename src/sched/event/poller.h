/* poller.h: where the watcher sleeps: on a futex, or in epoll once a descriptor needs it. */
#ifndef GORT_SCHED_EVENT_POLLER_H
#define GORT_SCHED_EVENT_POLLER_H

#include "sched/state/g.h"

/* Runs inside the runtime, on g0 or the monitor and maybe on several at once. It appends the Gs
 * that it claims to `woken`. A token is above 64, and may still arrive just after its removal. */
typedef void (*poller_fn)(uint64_t token, uint32_t epoll_events, struct g_list *woken);

/* Among the events of a registration: it probably replaces another, which saves a system call. */
enum { POLLER_RENEWS = 1 << 24 };

/* Inside the runtime: opens the poller's descriptors ahead of need. Returns 0 or a negative errno.
 */
int gort__poller_open(poller_fn deliver);
/* For gort__poller_add(). Returns a negative errno, or 0 if no other is registered. */
int gort__poller_register(int os_fd, uint32_t epoll_events, uint64_t token, poller_fn deliver);
/* Counts one more user of a registration. */
void gort__poller_keep(int os_fd);
/* Each success of those two needs one of these. The second leaves the registration in place. */
void gort__poller_remove(int os_fd);
void gort__poller_forget(int os_fd);

/* The scheduler's side. */

/* Whether any descriptor is registered. */
bool gort__poller_in_use(void);
/* Whether one is, and nobody has polled after this time or is waiting to hear from it. */
bool gort__poller_is_unattended(int64_t since);
/* Collects what is ready, without waiting. */
void gort__poller_poll(int64_t now, struct g_list *woken);
/* For the watcher only: waits for an event, an interruption or the deadline. May return early. */
void gort__poller_wait(int64_t deadline, struct g_list *woken);
void gort__poller_stop(void);

#endif
