/* priority.h: which priorities are in use, and taking a P from background work at once.
 *
 * A signal stops a goroutine only at the kernel's next tick, milliseconds away. That is too long
 * for a request to wait behind work that could always have waited. So a P whose span is
 * displaceable is treated almost as an idle one: there is a watcher for it, and an idle M that
 * learns of other work retakes it. The goroutine is then displaced. It runs on without a P until
 * the signal stops it.
 *
 * If the P went back to background work meanwhile, each request would leave one more such thread
 * running. So until the displaced have stopped, nobody looks at the background lanes, and no
 * background goroutine takes an idle P. */
#ifndef GORT_SCHED_PROC_PRIORITY_H
#define GORT_SCHED_PROC_PRIORITY_H

#include "sched/state/sched.h"

/* Inside the runtime, before any goroutine has this priority. */
void gort__priority_use(enum priority priority);

/* An idle P for work of this priority, or NULL if there is none or such work is paused. */
struct p *gort__p_take_idle_for_locked(enum priority priority);

/* For a thread that has no P, having queued work of a higher priority than background. */
void gort__displace_soon(void);
/* For the retaker of m's P, before it lets m go on. */
void gort__displaced(struct m *m);
/* For a displaced goroutine that has stopped. */
void gort__displacement_end(void);

/* For the monitor, at each pass: gives up on displaced goroutines that must have blocked, and moves
 * those that hold locks which others wait for out of the background. */
void gort__priorities_review(int64_t now);

static inline enum priority gort__priority_of_flags(uint64_t flags, enum priority otherwise) {
    return flags & GORT_BACKGROUND ? PRIORITY_BACKGROUND
           : flags & GORT_URGENT   ? PRIORITY_URGENT
                                   : otherwise;
}

#endif
