/* timer.h: calling a function at a given time. Each P has a wheel, which any thread may lock. */
#ifndef GORT_SCHED_EVENT_TIMER_H
#define GORT_SCHED_EVENT_TIMER_H

#include "sched/state/timer.h"

/* Returns true if it was armed. Afterwards it is not firing either, so it may be freed. */
bool gort__timer_disarm(struct timer *timer);

/* The scheduler's side. */

/* Arms the timer, and leaves it to the caller to see that somebody watches it. */
void gort__timers_add(struct timers *timers, struct timer *timer, timer_fn fire, int64_t when);
/* Fires up to a batch of what is due. */
void gort__timers_run(struct g *self, struct timers *timers, int64_t now, struct g_list *woken);
void gort__timers_move(struct timers *to, struct timers *from);

#endif
