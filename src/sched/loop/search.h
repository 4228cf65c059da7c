/* search.h: what an M does when it has no work of its own. */
#ifndef GORT_SCHED_LOOP_SEARCH_H
#define GORT_SCHED_LOOP_SEARCH_H

#include "sched/state/sched.h"

/* On g0: looks at the other Ps, spinning for a while if that is worth it. Returns NULL if there is
 * nothing or the P is wanted for a resize. m may be spinning afterwards, whatever the result. */
struct g *gort__search(struct m *m, struct p *p);

/* For an M with no P: takes one from background work (proc/priority.h). If it succeeds, m has one
 * and is spinning. */
void gort__displace(struct m *m);

#endif
