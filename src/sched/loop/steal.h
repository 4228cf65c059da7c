/* steal.h: moving another P's work into the lanes of one's own. The thief is on g0. */
#ifndef GORT_SCHED_LOOP_STEAL_H
#define GORT_SCHED_LOOP_STEAL_H

#include "sched/state/sched.h"

enum { MOST_VICTIMS = 8 };

/* Whether `home`, which may be p, has work that p's M may run. */
bool gort__has_work_for(const struct p *p, const struct p *home);

/* Takes about half of what has been waiting on one of the victims, if anything has, at the
 * priority `least` or a higher one. */
void gort__steal_patiently(struct p *p, struct p *const *victims, size_t count,
                           enum priority least);

/* Takes those that have waited much longer in another P's lanes than any in the same of one's own.
 */
void gort__even_out(struct p *p, struct p *other, int64_t now);

#endif
