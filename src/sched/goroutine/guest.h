/* guest.h: plain threads. Each has a G in its thread-local storage, so it needs no registration. */
#ifndef GORT_SCHED_GOROUTINE_GUEST_H
#define GORT_SCHED_GOROUTINE_GUEST_H

#include "sched/state/g.h"

struct g *gort__guest(void);

/* In place of gort__enter() and gort__leave(). The runtime cannot stop in between. */
struct g *gort__guest_enter(void);
void gort__guest_leave(void);

/* In place of parking. Returns false if the deadline came first. */
bool gort__guest_sleep(struct g *self, int64_t deadline);

#endif
