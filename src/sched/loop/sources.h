/* sources.h: where g0 gets work from, beyond its P's own queues. Each returns a G to run, having
 * put any more that it found into those queues, or NULL. */
#ifndef GORT_SCHED_LOOP_SOURCES_H
#define GORT_SCHED_LOOP_SOURCES_H

#include "sched/state/sched.h"

/* The timers may be any P's. */
struct g *gort__take_from_timers(struct m *m, struct timers *timers, int64_t now);
/* Polls if nobody has after `since`. */
struct g *gort__take_from_poller(struct m *m, int64_t now, int64_t since);
/* Also moves up to `extra` Gs to the ring, which makes the lock rare. */
struct g *gort__take_from_global(struct p *p, uint32_t extra);
struct g *gort__take_global_newg(struct p *p, uint32_t most);
/* One that has used up a slice. It may be preempted, and so have its own thread. */
struct g *gort__take_long(struct p *p);

#endif
